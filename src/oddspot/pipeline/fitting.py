"""From what the user gave to a model: learn the references, calibrate on them, and then learn the bad examples."""

import numpy as np

from oddspot.calibration.exposure import Exposure, measure
from oddspot.errors import UsageError
from oddspot.images.transforms.intensity import Intensity
from oddspot.images.transforms.resize import as_rgb
from oddspot.methods.base import State
from oddspot.model.model import Given, Model, Normal
from oddspot.pipeline.areas import Divider, find_pose
from oddspot.pipeline.bad_examples import learn_bad_examples
from oddspot.pipeline.calibrating import calibrate
from oddspot.pipeline.frames import Divided, frames_to_learn
from oddspot.pipeline.left_out import Rehearsal
from oddspot.pipeline.measuring import area_cues, describe
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.runtime import Arrays, Runtime
from oddspot.support.progress import Progress


def _descriptions(good: Divided, divider: Divider) -> list[Arrays]:
    """For each area, what the area cues keep of it in every frame."""
    method = divider.preprocessor.method
    cues = area_cues(method, divider.pose)

    def of_area(area: int) -> Arrays:
        rows = list(method.runtime.map(lambda own: describe(method, cues, own[area].seen(method.patch)), good.areas))
        return {f"known_{name}": np.stack([row[name] for row in rows]) for name in rows[0]}

    return [of_area(area) if cues else {} for area in range(len(good.areas[0]))]


def _has_same_references(given: Given, model: Model) -> bool:
    now, before = ([reference.digest for reference in one.references] for one in (given, model))
    return now == before and given.ignore is model.ignore and given.zones is model.zones


def fit_model(
    given: Given, runtime: Runtime, progress: Progress, previous: Model | None = None, salvaged: State | None = None
) -> Model:
    """`previous` is the model before a change. It only saves time. `salvaged` is from an outdated file."""
    if not given.references:
        raise UsageError("no references were given")
    preprocessor = Preprocessor.of(given, runtime)
    intensity = Intensity.fit([reference.levels for reference in given.references])
    frames = frames_to_learn(given.references, preprocessor, intensity, is_bad=False)

    if previous and _has_same_references(given, previous):
        normal = previous.normal
        good = Divided.of(frames, divider := Divider(preprocessor, normal.pose, normal.template))
    else:
        pose, template = find_pose(preprocessor, [(frame.picture, frame.size) for frame in frames])
        good = Divided.of(frames, divider := Divider(preprocessor, pose, template))
        normal = Normal(
            intensity=intensity,
            pose=pose,
            template=template,
            state=preprocessor.method.posed(pose).learn(
                good.pictures, previous.state if previous else salvaged, progress
            ),
            origins=good.origins,
            descriptions=_descriptions(good, divider),
        )

    calibrated = calibrate(preprocessor.method, Rehearsal(good, preprocessor, normal, progress), normal.origins)
    abnormal, calibration = None, calibrated.calibration
    if given.bad:
        earlier = previous.abnormal if previous else None
        abnormal, calibration = learn_bad_examples(divider, normal, calibrated, earlier, progress)
    usual = [frame.picture for frame in frames if frame.example not in calibrated.odd]
    return Model(
        **vars(given),
        **vars(normal),
        odd=calibrated.odd,
        allowed=calibrated.allowed,
        exposure=Exposure.fit([measure(as_rgb(picture).astype(np.float32)) for picture in usual]),
        abnormal=abnormal,
        calibration=calibration,
    )
