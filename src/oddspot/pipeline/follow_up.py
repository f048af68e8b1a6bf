"""Compares a scan, voxel by voxel, with those references that show the same subject."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from oddspot.config.options import DefaultOptions
from oddspot.config.resolve import window_of
from oddspot.images.scan import Scan
from oddspot.images.transforms.intensity import IntensityMap
from oddspot.images.transforms.resize import Size, resize
from oddspot.model.model import Model
from oddspot.pipeline.preprocessor import Preprocessor

if TYPE_CHECKING:
    from oddspot.cues.change.alignment import Stack

# Slices are compared at this many pixels along their longer side, which is about 2 mm to a pixel in a head.
SIDE, SMOOTHING = 128, 0.7
FEWEST_SLICES, NARROWEST = 3, 16
# A change below this share of the limit could not matter at any sensible threshold, and is not kept.
LEAST_KEPT = 0.5


def _compared_size(size: Size) -> Size:
    height, width = (max(NARROWEST, round(side * SIDE / max(size))) for side in size)
    return height, width


class FollowUp:
    """Tokens weigh a lesion against all that is normal anywhere. An earlier scan says what was in that very place."""

    def __init__(self, model: Model, preprocessor: Preprocessor) -> None:
        self._model, self._preprocessor = model, preprocessor

    def _plane(self, shrunk: np.ndarray, intensity: IntensityMap, size: Size) -> np.ndarray:
        picture = np.atleast_3d(self._preprocessor.picture(shrunk, intensity)).mean(axis=2, dtype=np.float32)
        return cv2.GaussianBlur(resize(picture, _compared_size(size)), (0, 0), SMOOTHING)

    @cached_property
    def _references(self) -> "list[Stack]":
        # SciPy is slow to import, and only scans need it.
        from oddspot.cues.change.alignment import Stack

        model, stacks = self._model, []
        for number, one in enumerate(model.references):
            if len(one.frames) >= FEWEST_SLICES and number not in model.odd:
                intensity = model.intensity.for_levels(one.levels)
                stacks.append(Stack.of(np.stack([self._plane(frame, intensity, one.size) for frame in one.frames])))
        return stacks

    def _least_change(self, scan: Scan, intensity: IntensityMap, options: DefaultOptions) -> float:
        """In grey levels. Under a window of the user's, a scan no longer says whether it is CT, so the higher holds."""
        if scan.units == "hounsfield":
            return options.least_change_hu * 255 / (intensity.span[1] - intensity.span[0])
        if window := window_of(self._model.settings):
            return max(options.least_change_grey, options.least_change_hu * 255 / (window[1] - window[0]))
        return options.least_change_grey

    def changes(self, scan: Scan, intensity: IntensityMap) -> Iterator[tuple[int, np.ndarray | None]]:
        """The slices of a known subject. One that has changed has a map, where above 1 is more than chance.

        Frames without a geometry may be a film, in which things move, so they are not compared.
        """
        options, geometry = self._preprocessor.method.options, scan.geometry
        if not (isinstance(options, DefaultOptions) and options.follow_up and geometry and self._references):
            return
        from oddspot.cues.change.alignment import Stack
        from oddspot.cues.change.difference import changes, same_subject

        count, size = geometry.view_shape[0], geometry.view_shape[1:]
        height, width = np.multiply(geometry.pixel_spacing, size) / _compared_size(size)
        least = self._least_change(scan, intensity, options)

        def plane(index: int) -> np.ndarray:
            return self._plane(self._preprocessor.shrink(scan.frame(index), intensity.markers), intensity, size)

        # Each time point is a scan of its own.
        for first in range(0, len(scan), count) if count >= FEWEST_SLICES else ():
            voxels = np.stack(list(self._preprocessor.method.runtime.map(plane, range(first, first + count))))
            if overlays := same_subject(Stack.of(voxels), self._references):
                found = changes(voxels, overlays, (height, width), geometry.slice_distance(), least)
                yield from enumerate((one.copy() if one.max() > LEAST_KEPT else None for one in found), first)
