"""The public object."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from oddspot.backbones.weights import resolve
from oddspot.config.settings import Settings, plain_errors
from oddspot.errors import ImageError, UsageError, WeightsError
from oddspot.images.inputs import Input
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.methods import method_for
from oddspot.methods.base import Method
from oddspot.model import file as model_file
from oddspot.model.model import Model, Reference
from oddspot.pipeline.batch import judge_batch
from oddspot.pipeline.explain import closest_crop
from oddspot.pipeline.fitting import fit_model, read_references
from oddspot.pipeline.predictor import Predictor, ScoredInput
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.result import Region, Result
from oddspot.runtime import Runtime
from oddspot.sources.discovery import expand
from oddspot.support.progress import Progress, silent

Inputs = Input | Iterable[Input]
PathLike = str | os.PathLike[str]


class Detector:
    """Learns what good looks like from a few images, and scores others against them.

    Images are paths, folders, PIL images, or arrays of shape (height, width) or (height, width, channels)
    in RGB order. docs/python.md describes each setting. Scoring is safe from many threads, also while
    another one calls `add`. `copy.copy` gives an independent detector at no cost.
    """

    def __init__(
        self,
        *,
        method: str = "default",
        preset: str = "balanced",
        backbone: PathLike | None = None,
        object: str | None = None,
        false_alarms: float = 0.05,
        ignore: Input | None = None,
        smallest_defect: float | None = None,
        window: str | None = None,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
        device: str | Runtime = "auto",
        progress: Progress = silent,
    ) -> None:
        with plain_errors():
            self.settings = Settings.model_validate({
                "method": method,
                "preset": preset,
                "backbone": None if backbone is None else os.fspath(backbone),
                "object": object,
                "false_alarms": false_alarms,
                "smallest_defect": smallest_defect,
                "window": window,
                "seed": seed,
                "options": dict(options or {}),
            })  # fmt: skip
        self.runtime = device if isinstance(device, Runtime) else Runtime(device)
        self.progress, self._ignore = progress, ignore
        self._predictor: Predictor | None = None

    @property
    def is_fitted(self) -> bool:
        return self._predictor is not None

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise UsageError("this detector has no references yet: call fit, or use Detector.load")
        return self._predictor

    @property
    def model(self) -> Model:
        return self.predictor.model

    @property
    def threshold(self) -> float:
        """A single image that scores above it is anomalous."""
        return self.model.calibration.threshold

    @property
    def odd_references(self) -> list[str]:
        """References that look defective or unlike the others. They are matched against, but set no threshold."""
        return [self.model.references[index].name for index in self.model.odd]

    @property
    def smallest_visible_defect(self) -> float:
        """In the references' own pixels."""
        return float(np.median([self.predictor.preprocessor.visible_defect(one.size) for one in self.model.references]))

    @property
    def promise(self) -> str:
        """One line on what the references can and cannot promise about false alarms."""
        return self.model.calibration.promise()

    def new_method(self) -> Method[Any]:
        """The method that the settings name, with its weights found or fetched."""
        backbones = {role: resolve(name) for role, name in self.settings.backbone_names().items()}
        return method_for(self.settings.pinned(), backbones, self.runtime)

    def _fit(self, references: list[Reference], preprocessor: Preprocessor, previous: Mapping[str, np.ndarray]) -> Self:
        self._predictor = Predictor(fit_model(references, preprocessor, self.progress, previous), self.runtime)
        return self

    def fit(self, good: Inputs) -> Self:
        """Learn from these images, in place of any earlier ones. An unreadable one raises `ImageError`."""
        good = list(expand(good))
        ignore = None if self._ignore is None else IgnoreMask.read(self._ignore)
        preprocessor = Preprocessor(self.new_method(), ignore)
        return self._fit(read_references(good, preprocessor, self.progress), preprocessor, {})

    def add(self, good: Inputs) -> Self:
        """The same as fitting on the earlier images and these at once. After a failure nothing has changed."""
        model, preprocessor = self.model, self.predictor.preprocessor
        more = read_references(good, preprocessor, self.progress, first=len(model.references))
        return self._fit(model.references + more, preprocessor, model.state)

    def set_ignore(self, mask: Input | None) -> Self:
        """Fit again on the same references, with another ignore mask or with none."""
        preprocessor = Preprocessor(self.predictor.method, None if mask is None else IgnoreMask.read(mask))
        self._fit(self.model.references, preprocessor, self.model.state)._ignore = mask
        return self

    def set_threshold(self, threshold: float | None) -> Self:
        """Keep this threshold in the model until the next fit. None brings back the fitted one."""
        chosen = None if threshold is None else checked_threshold(threshold)
        model = replace(self.model, calibration=self.model.calibration.model_copy(update={"chosen": chosen}))
        self._predictor = Predictor(model, self.runtime)
        return self

    def predict(self, image: Input, *, threshold: float | None = None) -> Result:
        """Score one image or volume. A folder that holds one DICOM series counts as a volume."""
        predictor, items = self.predictor, list(expand([image]))
        if len(items) != 1:
            raise UsageError(f"{image} holds {len(items)} images; use predict_many")
        result = predictor.judge(predictor.study(items[0]))
        if result.error is not None:
            raise ImageError(f"{result.path}: {result.error}" if result.path else result.error)
        return result if threshold is None else result.at_threshold(checked_threshold(threshold))

    def predict_many(
        self, images: Inputs, *, together: bool = False, threshold: float | None = None
    ) -> Iterator[Result]:
        """One result for each image or volume, in order. An unreadable one gives a result with an `error`.

        Results stream, unless the batch's images inform each other: with `together`, or under TSC.
        """
        predictor = self.predictor
        studies = predictor.studies(expand(images), keep_features=together and predictor.method.takes_members)
        return self.conclude(studies, together=together, threshold=threshold, predictor=predictor)

    def conclude(
        self,
        studies: Iterable[ScoredInput],
        *,
        together: bool,
        threshold: float | None,
        predictor: Predictor | None = None,
    ) -> Iterator[Result]:
        """The second half of `predict_many`, for studies that were made elsewhere."""
        predictor = predictor or self.predictor
        whole_batch = together or predictor.method.uses_tsc(together)
        results = (
            judge_batch(predictor, studies, together, self.progress) if whole_batch else map(predictor.judge, studies)
        )
        if threshold is None:
            return results
        checked_threshold(threshold)
        return (result.at_threshold(threshold) for result in results)

    def explain(self, result: Result, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Two 8-bit crops: around a region of an image or slice, and the reference's closest match to it."""
        return closest_crop(self.predictor, result, region)

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all. It contains the reference pictures."""
        model_file.save(self.model, Path(path))

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        backbone: PathLike | None = None,
        device: str | Runtime = "auto",
        progress: Progress = silent,
    ) -> Self:
        """`backbone` is a folder with the model's weights, for a machine that cannot download them."""
        model = model_file.load(Path(path))
        if backbone is not None:
            found = resolve(os.fspath(backbone))
            if found.digest not in {one.digest for one in model.backbones.values()}:
                raise WeightsError(f"{backbone} does not hold the weights that this model was fitted with")
        ignore = model.ignore.mask if model.ignore else None
        detector = cls(**model.settings.model_dump(), ignore=ignore, device=device, progress=progress)
        detector._predictor = Predictor(model, detector.runtime)
        return detector


def checked_threshold(threshold: float) -> float:
    if not 0 < threshold < float("inf"):
        raise UsageError(f"a threshold is a number above 0, not {threshold}")
    return threshold
