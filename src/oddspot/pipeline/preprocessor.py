"""From a frame as read to the pictures that a method sees: resized, mapped, blanked, cut into zones and tiled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from oddspot.config.resolve import window_of
from oddspot.errors import ImageError
from oddspot.images.inputs import Input
from oddspot.images.readers.dispatch import read
from oddspot.images.scan import Scan
from oddspot.images.transforms.depth import resize_readings
from oddspot.images.transforms.intensity import IntensityMap
from oddspot.images.transforms.resize import Size
from oddspot.images.transforms.specks import without_specks
from oddspot.images.transforms.tiles import Tile, cut
from oddspot.images.transforms.zones import ZoneShape
from oddspot.methods import method_named
from oddspot.methods.base import Method
from oddspot.model.model import Given
from oddspot.runtime import Runtime

# A defect is seen dependably once it spans this much of a patch.
VISIBLE_SHARE = 0.75
MOST_ENLARGEMENT, MOST_TILES = 2, 2500
EMPTY_SPREAD, EMPTY_BRIGHTEST = 2, 32


def zone_size(zone: ZoneShape, size: Size) -> Size:
    """The pixels that a zone's box takes in a frame of this size."""
    return max(1, round(zone.shares[0] * size[0])), max(1, round(zone.shares[1] * size[1]))


@dataclass(frozen=True)
class Preprocessor:
    """The same for references and for queries."""

    method: Method
    given: Given

    @classmethod
    def of(cls, given: Given, runtime: Runtime) -> Self:
        """With the method that the settings name."""
        method = method_named(given.settings.method)(given.settings, given.backbones, runtime)
        method.gives_residuals = bool(given.bad)
        return cls(method, given)

    def read(self, item: Input) -> Scan:
        """With the model's window and level. Raises `ImageError`."""
        return read(item, window_of(self.given.settings), self.given.settings.level)

    def check(self, size: Size) -> None:
        """Raises `ImageError` if the model's masks do not fit a frame of this size."""
        for mask in (self.given.ignore, self.given.zones):
            if mask:
                mask.check(size)

    def working_size(self, size: Size) -> Size:
        """The size at which the method sees a frame or zone: whole, or large enough for the smallest defect."""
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

    def kept_size(self, size: Size) -> Size:
        """The size that a frame is shrunk to first. It is the working size, unless zones need more."""
        working = self.working_size(size)
        pixels = min(math.prod(size), self.method.cells * self.method.patch**2 / self.given.finest_share)
        if self.given.finest_share == 1 or pixels <= math.prod(working):
            return working
        scale = math.sqrt(pixels / math.prod(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    def patch_width(self, size: Size) -> float:
        """How many of a frame's own pixels one patch spans, at most."""
        areas = [zone_size(zone, size) for zone in self.given.zones.shapes] if self.given.zones else [size]
        shrinking = [np.divide(area, self.working_size(area)).max() for area in areas]
        return self.method.patch * float(max(*shrinking, np.divide(size, self.kept_size(size)).max()))

    def visible_defect(self, size: Size) -> float:
        """In the frame's own pixels."""
        return max(VISIBLE_SHARE * self.patch_width(size), self.method.settings.tolerate or 0)

    def tiles(self, working: Size) -> list[Tile]:
        """The parts of a working picture that are encoded one by one. Without `smallest_defect`, the whole."""
        # Rounding to whole patches can take a whole picture somewhat past its budget.
        fits = working[0] * working[1] <= 1.5 * self.method.cells * self.method.patch**2
        if self.method.settings.smallest_defect is None or (fits and not self.method.options.square):
            return [Tile(0, 0, *working)]
        return cut(working, self.method.size_for((1, 1)), self.method.patch)

    def shrink(self, frame: np.ndarray, markers: Sequence[float]) -> np.ndarray:
        """To the kept size, without any marks that are tolerated. A model holds its examples in this form.

        `markers` are the values that mean "no reading", which must not be blended with their neighbours.
        """
        kept = self.kept_size(frame.shape[:2])
        if tolerate := self.method.settings.tolerate:
            # Shrinking it here would blend the markers.
            frame = without_specks(frame, tolerate, frame.shape[:2] if markers else kept)
        return resize_readings(frame, kept, markers)

    def picture(self, shrunk: np.ndarray, intensity: IntensityMap) -> np.ndarray:
        """On the display scale, with ignored regions filled in."""
        return self.blanked(intensity(shrunk))

    def blanked(self, picture: np.ndarray) -> np.ndarray:
        """With ignored regions filled in."""
        return self.given.ignore.blanked(picture) if self.given.ignore else picture


def is_empty(picture: np.ndarray) -> bool:
    """For a volume's slices: flat, or nothing but dark noise."""
    return bool(np.ptp(picture) < EMPTY_SPREAD or picture.max() < EMPTY_BRIGHTEST)
