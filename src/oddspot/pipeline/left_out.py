"""Scores each reference as if it were a new image: against the others alone."""

from dataclasses import dataclass, replace

import numpy as np

from oddspot.images.transforms.nudge import nudged, shifted
from oddspot.model.model import EXAMPLE, FRAME, Normal
from oddspot.pipeline.areas import Area
from oddspot.pipeline.frames import Divided
from oddspot.pipeline.measuring import Measurer, area_cues
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.pipeline.scored import TileScores
from oddspot.support.progress import Progress
from oddspot.support.sampling import evenly

MOST_LEFT_OUT, MOST_NUDGED = 2000, 2
# Learning from bad examples keeps each left-out frame's patches in memory, so it takes fewer.
MOST_WITH_PATCHES = 256


@dataclass(frozen=True)
class LeftOut:
    """One frame of a reference, and its tiles' cues."""

    reference: int
    tiles: list[TileScores]


class Rehearsal:
    """The references, tried against what was learned from them."""

    def __init__(self, good: Divided, preprocessor: Preprocessor, normal: Normal, progress: Progress) -> None:
        self._good, self._normal, self._progress = good, normal, progress
        self._method = preprocessor.method
        self.area_cues = area_cues(self._method, normal.pose)
        self._measurer = Measurer(self._method, normal, self.area_cues)

    def _lightened(self, tile: TileScores) -> TileScores:
        return replace(tile, features=None)

    def _others_than(self, index: int, allowed: np.ndarray) -> np.ndarray:
        frames, origins = self._good.frames, self._normal.origins
        if origins[0, EXAMPLE] != origins[-1, EXAMPLE]:
            return allowed * (origins[:, EXAMPLE] != frames[index].example)
        # Within a lone volume, neighbouring slices are near copies and leave with the slice.
        return allowed * (abs(origins[:, FRAME] - frames[index].number) > max(1, len(frames) // 10))

    def _areas(self, index: int) -> list[Area]:
        """As they lie against a template that was made without this frame."""
        lies = {
            name: np.array([value], np.float32) for name, value in self._normal.pose.left_out.get(index, {}).items()
        }
        return [replace(area, registration=area.registration | lies) for area in self._good.areas[index]]

    def left_out(self, allowed: np.ndarray) -> list[LeftOut]:
        """The frames whose pictures are `allowed`, each against those of the other references."""
        good, state = self._good, self._normal.state
        chosen = [
            index
            for index in evenly(len(good.frames), MOST_WITH_PATCHES if self._method.gives_residuals else MOST_LEFT_OUT)
            if allowed[good.starts[index]] and self._others_than(index, allowed)[state.views[:, 0]].any()
        ]

        def score(index: int) -> LeftOut:
            tiles = self._measurer.frame(
                self._areas(index),
                self._others_than(index, allowed),
                self._lightened,
                lambda tile, pixels: self._method.recall(state, good.starts[index] + tile, pixels),
            )
            return LeftOut(good.frames[index].example, tiles)

        return list(self._progress(self._method.runtime.map(score, chosen), "Setting the threshold", len(chosen)))

    def nudged(self, *, is_alone: bool) -> list[LeftOut]:
        """A few frames, moved a little, against the whole bank. Only the cues that read tokens are measured."""
        move, measurer = nudged if is_alone else shifted, Measurer(self._method, self._normal, {})
        everything = np.ones(len(self._normal.origins), np.float32)

        def score(index: int) -> LeftOut:
            areas = [replace(area, picture=move(area.picture)) for area in self._good.areas[index]]
            return LeftOut(self._good.frames[index].example, measurer.frame(areas, everything, self._lightened))

        return list(self._method.runtime.map(score, evenly(len(self._good.frames), MOST_NUDGED)))
