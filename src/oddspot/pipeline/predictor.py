"""Takes an input through a fitted model: read, prepare, encode, and measure the cues."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.inputs import Input, name_of, snapshot
from oddspot.images.readers.dispatch import is_bulky
from oddspot.images.scan import Scan
from oddspot.images.transforms.resize import Size, as_bytes, as_rgb, resize
from oddspot.model.examples import Example
from oddspot.model.file import fingerprint
from oddspot.model.model import Model
from oddspot.pipeline.areas import Divider
from oddspot.pipeline.follow_up import FollowUp
from oddspot.pipeline.measuring import Measurer, area_cues, with_known_defects
from oddspot.pipeline.picture_store import PictureStore
from oddspot.pipeline.preprocessor import Preprocessor, is_empty
from oddspot.pipeline.scored import ScoredFrame, ScoredInput, ShownArea, TileScores
from oddspot.runtime import Runtime
from oddspot.sources.files import source_of


class Predictor:
    """A model, ready to run. It never changes, so any number of threads may share it."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.runtime = model, runtime
        self.preprocessor = Preprocessor.of(model, runtime)
        self.method = self.preprocessor.method
        self.divider = Divider(self.preprocessor, model.pose, model.template)
        in_use = model.calibration.joins[0].scales
        self.area_cues = {name: cue for name, cue in area_cues(self.method, model.pose).items() if name in in_use}
        self.measurer = Measurer(self.method, model, self.area_cues)
        self.follow_up = FollowUp(model, self.preprocessor)

    @cached_property
    def fingerprint(self) -> str:
        """The model's, worked out once."""
        return fingerprint(self.model)

    def picture_of(self, example: Example, frame: int) -> np.ndarray:
        """A frame of one of the model's own examples, prepared as a query's is."""
        return self.preprocessor.picture(example.frames[frame], self.model.intensity.for_levels(example.levels))

    def _finish(self, tile: TileScores, *, keep_features: bool) -> TileScores:
        if abnormal := self.model.abnormal:
            tile = with_known_defects(self.method, tile, self.model.calibration.joins[tile.area], abnormal.defects)
        return replace(tile, patches=None, features=tile.features if keep_features else None)

    def _score_frames(self, scan: Scan, name: str | None, keep_features: bool) -> list[ScoredFrame]:
        model, preprocessor = self.model, self.preprocessor
        size: Size = scan.stored[0].shape[:2]
        preprocessor.check(size)
        intensity, is_volume = model.intensity.for_scan(scan), len(scan) > 1 or scan.slide is not None
        store = PictureStore(len(scan)) if scan.slide and not model.zones else None

        def score_frame(index: int) -> ScoredFrame:
            # A copy, as the caller may write its next frame into the array that it passed.
            picture = preprocessor.picture(preprocessor.shrink(scan.frame(index), intensity.markers), intensity).copy()
            path = scan.frame_paths[index] if scan.frame_paths else name
            if is_volume and is_empty(picture):
                return ScoredFrame(path, size, as_bytes(picture))
            # A volume's slices go from nearly nothing to full, so brightness says little about them.
            fault = None if is_volume else model.exposure.fault(as_rgb(picture).astype(np.float32))
            areas = self.divider.areas(picture, size)
            tiles = self.measurer.frame(areas, model.allowed, partial(self._finish, keep_features=keep_features))
            shown = [ShownArea(as_bytes(area.picture), area.placement) for area in areas]
            if store:
                shown = [ShownArea(store.kept(index, shown[0].picture), None)]
            whole = as_bytes(resize(picture, self.method.size_for(size))) if model.zones else shown[0].picture
            return ScoredFrame(path, size, whole, shown, tiles, fault)

        frames = list(self.runtime.map(score_frame, range(len(scan))))
        for index, change in self.follow_up.changes(scan, intensity):
            frames[index] = replace(frames[index], is_followed_up=True, change=change)
        return frames

    def score(self, item: Input, *, keep_features: bool = False) -> ScoredInput:
        """An input that cannot be scored gives a record with an `error`."""
        name, source = name_of(item), source_of(item)
        try:
            scan = self.preprocessor.read(item)
            frames = self._score_frames(scan, name, keep_features)
            if not any(frame.tiles for frame in frames):
                raise ImageError("every slice is empty")
        except ImageError as error:
            return ScoredInput(name, [], source, error=str(error))
        return ScoredInput(
            name,
            frames,
            source,
            geometry=scan.geometry,
            spacing=scan.spacing,
            problem=scan.problem,
            pixel_aspect=scan.pixel_aspect,
            origins=scan.origins,
            slide=scan.slide,
        )

    def score_many(self, items: Iterable[Input], *, live: bool, keep_features: bool = False) -> Iterator[ScoredInput]:
        """In order, on every core. Inputs that are `live` may be slow to come, so none is asked for ahead of time."""
        return self.runtime.map(
            partial(self.score, keep_features=keep_features), map(snapshot, items), is_bulky, live=live
        )

    def frames_of(self, item: Input) -> Callable[[int], np.ndarray]:
        """Reads an input again, to give its frames by number, at full size in 8 bits."""
        scan = self.preprocessor.read(item)
        intensity = self.model.intensity.for_scan(scan)
        return lambda index: as_bytes(intensity(scan.frame(index)))
