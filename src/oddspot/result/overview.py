"""A whole slide at a size that fits in memory, put together from its tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oddspot.images.transforms.resize import Size
from oddspot.result.regions import Box, Region

if TYPE_CHECKING:
    from oddspot.images.scan import Slide
    from oddspot.result.result import Result

LONGEST_SIDE = 4096


def _scaled(box: Box, factor: float) -> Box:
    left, top, right, bottom = (round(edge * factor) for edge in box)
    return left, top, right, bottom


def tile_box(slide: "Slide", index: int, size: Size) -> Box:
    """Where a tile of this size lies, in pixels of level 0."""
    top, left = slide.corners[index]
    return _scaled((left, top, left + size[1], top + size[0]), slide.downsample)


@dataclass(frozen=True)
class Overview:
    """It covers the whole slide, glass and all."""

    slide: "Slide"
    tiles: "Sequence[Result]"

    @property
    def downsample(self) -> float:
        """How many pixels of level 0 one of its pixels spans."""
        return self.slide.downsample * math.ceil(max(self.slide.size) / LONGEST_SIDE)

    @property
    def size(self) -> Size:
        """Its height and width."""
        height, width = (max(1, round(side * self.slide.downsample / self.downsample)) for side in self.slide.size)
        return height, width

    def painted(self, draw: "Callable[[Result, Size], np.ndarray]", glass: float) -> np.ndarray:
        """`draw` gives a tile's values at a size. Where tiles overlap, the higher value stays."""
        canvas, is_drawn = None, np.zeros(self.size, bool)
        for tile in self.tiles:
            assert tile.box is not None
            left, top, right, bottom = _scaled(tile.box, 1 / self.downsample)
            place = np.s_[top:bottom, left:right]
            if not is_drawn[place].size:
                continue
            values = draw(tile, is_drawn[place].shape)
            if canvas is None:
                canvas = np.zeros(self.size + values.shape[2:], values.dtype)
            np.maximum(canvas[place], values, out=canvas[place])
            is_drawn[place] = True
        assert canvas is not None
        canvas[~is_drawn] = glass
        return canvas

    def in_slide(self, region: Region) -> Region:
        """A region of the overview, in pixels of level 0."""
        return Region(_scaled(region.box, self.downsample), round(region.area * self.downsample**2), region.peak)
