"""Runs a fitted model on inputs: read, frame, encode, compare, decide."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.images.transforms.resize import Size, as_bytes, as_rgb
from oddspot.images.transforms.tiles import stitch
from oddspot.methods import method_for
from oddspot.methods.base import TileScores
from oddspot.model.model import Model
from oddspot.pipeline.preprocessor import Preprocessor, is_empty
from oddspot.result import Evidence, Result
from oddspot.runtime import Arrays, Runtime

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry

# A blank or badly exposed frame scores at least this many thresholds.
FAULT_SCORE = 2.0


@dataclass(frozen=True)
class ScoredFrame:
    """One frame after the method has seen it. An empty slice has no findings."""

    path: str | None
    size: Size
    picture: np.ndarray
    findings: list[TileScores]
    fault: str | None = None
    # Kept only for a batch that is scored again.
    features: list[Arrays] | None = None


@dataclass(frozen=True)
class ScoredInput:
    """One input after the method has seen it, and before any verdict."""

    path: str | None
    looks: list[ScoredFrame]
    geometry: "Geometry | None" = None
    error: str | None = None


class Predictor:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.runtime = model, runtime
        self.method = method_for(model.settings, model.backbones, runtime)
        self.preprocessor = Preprocessor(self.method, model.ignore)
        self._everything = np.ones(len(model.origins), np.float32)

    def _look(self, path: str | None, size: Size, picture: np.ndarray, *, in_volume: bool, keep: bool) -> ScoredFrame:
        if in_volume and is_empty(picture):
            return ScoredFrame(path, size, as_bytes(picture), [])

        def encode_and_compare(pixels: np.ndarray) -> tuple[Arrays, TileScores]:
            features = self.method.encode(pixels)
            return features if keep else {}, self.method.compare(features, self.model.state, self._everything)

        tiles = (tile.of(picture) for tile in self.preprocessor.tiles(picture.shape[:2]))
        features, findings = zip(*self.runtime.map(encode_and_compare, tiles), strict=True)
        if not all(np.isfinite(finding.grid).all() for finding in findings):
            raise ImageError("its values are too large to score; check its scaling")
        # A volume's slices go from nearly nothing to full, so brightness says little about them.
        fault = None if in_volume else self.model.exposure.fault(as_rgb(picture).astype(np.float32))
        return ScoredFrame(path, size, as_bytes(picture), list(findings), fault, list(features) if keep else None)

    def study(self, item: Input, *, keep_features: bool = False) -> ScoredInput:
        name = name_of(item)
        try:
            scan = read(item, self.model.settings.window_span)
            size: Size = scan.stored[0].shape[:2]
            if self.model.ignore:
                self.model.ignore.check(size)
            mapping = self.model.intensity.for_scan(scan)

            def look(index: int) -> ScoredFrame:
                picture = self.preprocessor.picture(self.preprocessor.shrink(scan.frame(index)), mapping)
                path = scan.frame_paths[index] if scan.frame_paths else name
                # The caller may write its next frame into the array that it passed.
                return self._look(path, size, picture.copy(), in_volume=len(scan) > 1, keep=keep_features)

            looks = list(self.runtime.map(look, range(len(scan))))
            if not any(look.findings for look in looks):
                raise ImageError("every slice is empty")
        except ImageError as error:
            return ScoredInput(name, [], error=str(error))
        return ScoredInput(name, looks, scan.geometry)

    def studies(self, items: Iterable[Input], *, keep_features: bool = False) -> Iterator[ScoredInput]:
        # A camera often refills one buffer, so an array is copied before the next one is asked for.
        held = (item.copy() if isinstance(item, np.ndarray) else item for item in items)
        return self.runtime.map(lambda item: self.study(item, keep_features=keep_features), held, is_bulky)

    def shown_frames(self, item: Input) -> Callable[[int], np.ndarray]:
        """Reads an input again, to give its frames at full size in 8 bits."""
        scan = read(item, self.model.settings.window_span)
        mapping = self.model.intensity.for_scan(scan)
        return lambda index: as_bytes(mapping(scan.frame(index)))

    def _frame_result(self, look: ScoredFrame) -> Result:
        calibration = self.model.calibration
        size, patch = look.picture.shape[:2], self.method.patch
        tiles = self.preprocessor.tiles(size) if look.findings else []
        score, note = max((finding.score for finding in look.findings), default=0.0), look.fault
        if look.findings:
            grid = stitch([finding.grid for finding in look.findings], tiles, size, patch)
        else:
            grid, note = np.zeros((1, 1), np.float32), "empty"
        if look.fault:
            score = max(score, FAULT_SCORE * calibration.threshold)
            grid = np.maximum(grid, np.float32(FAULT_SCORE * calibration.threshold * calibration.map_ratio))
        ignored = self.model.ignore.mask if self.model.ignore else None
        findings = list(zip(tiles, look.findings, strict=True))
        evidence = Evidence(
            look.size, grid, look.picture, findings, calibration.map_floor, calibration.map_ratio, ignored
        )
        return Result(look.path, score, calibration.threshold, calibration.p_value(score), note=note, evidence=evidence)

    def judge(self, study: ScoredInput, adjust: Callable[[Result], Result] = lambda frame: frame) -> Result:
        """`adjust` may change each frame's result before a volume's is drawn from them."""
        if study.error is not None:
            return Result(study.path, error=study.error)
        frames = [adjust(self._frame_result(look)) for look in study.looks]
        if len(frames) == 1:
            return replace(frames[0], geometry=study.geometry)
        count = sum(bool(look.findings) for look in study.looks)
        worst, allowance = max(frames, key=lambda frame: frame.score), self.model.calibration.allowance(count)
        threshold = worst.threshold * allowance
        slices = tuple(
            replace(frame, slice_index=index, threshold=threshold, allowance=allowance)
            for index, frame in enumerate(frames)
        )
        p_value = 1 - (1 - worst.p_value) ** count
        return Result(
            study.path, worst.score, threshold, p_value, slices=slices, geometry=study.geometry, allowance=allowance
        )
