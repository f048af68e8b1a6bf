"""From what the user gave to a model: prepare the references, learn them, and calibrate on them."""

import numpy as np

from oddspot.calibration.exposure import Exposure, measure
from oddspot.errors import UsageError
from oddspot.images.transforms.intensity import Intensity
from oddspot.images.transforms.resize import as_rgb
from oddspot.methods.base import State
from oddspot.model.model import Given, Model
from oddspot.pipeline.calibrating import calibrate
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.pipeline.references import frames_to_learn
from oddspot.runtime import Runtime
from oddspot.support.progress import Progress

MOST_PATCHES = 12_000_000


def fit_model(given: Given, runtime: Runtime, progress: Progress, previous: State | None = None) -> Model:
    """`previous` only saves time: the model is the same without it."""
    if not given.references:
        raise UsageError("no references were given")
    preprocessor = Preprocessor.of(given, runtime)
    method = preprocessor.method
    intensity = Intensity.fit([reference.levels for reference in given.references])
    frames = frames_to_learn(given.references, preprocessor, intensity)
    pictures = [tile.of(frame.picture) for frame in frames for tile in preprocessor.tiles(frame.picture.shape[:2])]
    if len(pictures) * method.cells > MOST_PATCHES:
        limit = MOST_PATCHES // method.cells
        raise UsageError(f"{len(pictures):,} reference images, slices or tiles is past the limit of {limit:,}")
    state = method.learn(pictures, previous, progress)
    calibration, odd = calibrate(frames, preprocessor, state, progress)
    usual = [frame.picture for frame in frames if frame.reference not in odd]
    return Model(
        **vars(given),
        intensity=intensity,
        state=state,
        origins=np.array([(frame.reference, frame.number, tile) for frame in frames for tile in range(frame.tiles)]),
        exposure=Exposure.fit([measure(as_rgb(picture).astype(np.float32)) for picture in usual]),
        calibration=calibration,
        odd=odd,
    )
