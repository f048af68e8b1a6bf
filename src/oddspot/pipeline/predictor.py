"""Takes an input through a fitted model: read, prepare, encode, and measure the cues."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from oddspot.config.resolve import window_of
from oddspot.errors import ImageError
from oddspot.images.inputs import Input, name_of, snapshot
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.images.scan import Scan
from oddspot.images.transforms.resize import Size, as_bytes, as_rgb
from oddspot.model.file import fingerprint
from oddspot.model.model import Model
from oddspot.pipeline.measuring import measure
from oddspot.pipeline.preprocessor import Preprocessor, is_empty
from oddspot.pipeline.scored import ScoredFrame, ScoredInput, TileScores
from oddspot.runtime import Runtime
from oddspot.sources.files import source_of


class Predictor:
    """A model, ready to run. It never changes, so any number of threads may share it."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.runtime = model, runtime
        self.preprocessor = Preprocessor.of(model, runtime)
        self.method = self.preprocessor.method
        self._all_references = np.ones(len(model.origins), np.float32)

    @cached_property
    def fingerprint(self) -> str:
        """The model's, worked out once."""
        return fingerprint(self.model)

    def _read(self, item: Input) -> Scan:
        return read(item, window_of(self.model.settings))

    def _score_tiles(self, picture: np.ndarray, keep_features: bool) -> list[TileScores]:
        def score_tile(pixels: np.ndarray) -> TileScores:
            features = self.method.encode(pixels)
            scores = measure(self.method, features, self.model.state, self._all_references)
            return replace(scores, features=features) if keep_features else scores

        tiles = [tile.of(picture) for tile in self.preprocessor.tiles(picture.shape[:2])]
        return list(self.runtime.map(score_tile, tiles))

    def _score_frames(self, scan: Scan, name: str | None, keep_features: bool) -> list[ScoredFrame]:
        size: Size = scan.stored[0].shape[:2]
        if self.model.ignore:
            self.model.ignore.check(size)
        intensity, is_volume = self.model.intensity.for_scan(scan), len(scan) > 1

        def score_frame(index: int) -> ScoredFrame:
            picture = self.preprocessor.picture(self.preprocessor.shrink(scan.frame(index)), intensity)
            path = scan.frame_paths[index] if scan.frame_paths else name
            # A copy, as the caller may write its next frame into the array that it passed.
            shown = as_bytes(picture).copy()
            if is_volume and is_empty(picture):
                return ScoredFrame(path, size, shown, [])
            # A volume's slices go from nearly nothing to full, so brightness says little about them.
            fault = None if is_volume else self.model.exposure.fault(as_rgb(picture).astype(np.float32))
            return ScoredFrame(path, size, shown, self._score_tiles(picture, keep_features), fault)

        return list(self.runtime.map(score_frame, range(len(scan))))

    def score(self, item: Input, *, keep_features: bool = False) -> ScoredInput:
        """An input that cannot be scored gives a record with an `error`."""
        name, source = name_of(item), source_of(item)
        try:
            scan = self._read(item)
            frames = self._score_frames(scan, name, keep_features)
            if not any(frame.tiles for frame in frames):
                raise ImageError("every slice is empty")
        except ImageError as error:
            return ScoredInput(name, [], source, error=str(error))
        return ScoredInput(name, frames, source, scan.geometry)

    def score_many(self, items: Iterable[Input], *, live: bool, keep_features: bool = False) -> Iterator[ScoredInput]:
        """In order, on every core. Inputs that are `live` may be slow to come, so none is asked for ahead of time."""
        return self.runtime.map(
            lambda item: self.score(item, keep_features=keep_features), map(snapshot, items), is_bulky, live=live
        )

    def frames_of(self, item: Input) -> Callable[[int], np.ndarray]:
        """Reads an input again, to give its frames by number, at full size in 8 bits."""
        scan = self._read(item)
        intensity = self.model.intensity.for_scan(scan)
        return lambda index: as_bytes(intensity(scan.frame(index)))
