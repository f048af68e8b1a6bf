"""From a frame as read to the pictures that a method sees: resized, mapped, blanked and tiled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import IntensityMap
from oddspot.images.transforms.resize import Size, resize
from oddspot.images.transforms.tiles import Tile, cut
from oddspot.methods import method_named
from oddspot.methods.base import Method
from oddspot.model.model import Given
from oddspot.runtime import Runtime

# A defect is seen dependably once it spans this much of a patch.
VISIBLE_SHARE = 0.75
MOST_ENLARGEMENT, MOST_TILES = 2, 2500
EMPTY_SPREAD, EMPTY_BRIGHTEST = 2, 32


@dataclass(frozen=True)
class Preprocessor:
    """The same for references and for queries."""

    method: Method
    ignore: IgnoreMask | None

    @classmethod
    def of(cls, given: Given, runtime: Runtime) -> Self:
        """With the method that the settings name."""
        return cls(method_named(given.settings.method)(given.settings, given.backbones, runtime), given.ignore)

    def working_size(self, size: Size) -> Size:
        """The size at which the method sees a frame: whole, or large enough for the smallest defect."""
        whole, step = self.method.size_for(size), self.method.step
        if (defect := self.method.settings.smallest_defect) is None:
            return whole
        scale = min(MOST_ENLARGEMENT, VISIBLE_SHARE * self.method.patch / defect)
        height, width = (step * max(1, round(side * scale / step)) for side in size)
        if height * width <= whole[0] * whole[1]:
            return whole
        if len(self.tiles((height, width))) > MOST_TILES:
            raise ImageError(f"a {defect:g} px defect takes over {MOST_TILES} tiles here; raise --smallest-defect")
        return height, width

    def visible_defect(self, size: Size) -> float:
        """In the frame's own pixels."""
        height, width = self.working_size(size)
        return VISIBLE_SHARE * self.method.patch * max(size[0] / height, size[1] / width)

    def tiles(self, working: Size) -> list[Tile]:
        """The parts of a working picture that are encoded one by one. Without `smallest_defect`, the whole."""
        # Rounding to whole patches can take a whole picture somewhat past its budget.
        fits = working[0] * working[1] <= 1.5 * self.method.cells * self.method.patch**2
        if self.method.settings.smallest_defect is None or (fits and not self.method.options.square):
            return [Tile(0, 0, *working)]
        return cut(working, self.method.size_for((1, 1)), self.method.patch)

    def shrink(self, frame: np.ndarray) -> np.ndarray:
        """To working size. A model keeps its references in this form."""
        return resize(frame, self.working_size(frame.shape[:2]))

    def picture(self, shrunk: np.ndarray, mapping: IntensityMap) -> np.ndarray:
        """On the display scale, with ignored regions filled in."""
        return self.blanked(mapping(shrunk))

    def blanked(self, picture: np.ndarray) -> np.ndarray:
        """With ignored regions filled in."""
        return self.ignore.blanked(picture) if self.ignore else picture


def is_empty(picture: np.ndarray) -> bool:
    """For a volume's slices: flat, or nothing but dark noise."""
    return bool(np.ptp(picture) < EMPTY_SPREAD or picture.max() < EMPTY_BRIGHTEST)
