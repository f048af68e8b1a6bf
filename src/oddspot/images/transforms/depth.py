"""Measurements such as depth maps: markers for "no reading", and surfaces that lie far apart."""

import itertools
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from oddspot.images.scan import Span
from oddspot.images.transforms.resize import Size, resize
from oddspot.images.transforms.windows import percentile

# Values are in two bands if less than half a percent of them lie in this share of their range.
EMPTY_SHARE, QUANTILES = 1 / 8, 200
# The grey levels that the empty stretch between two bands is given.
GAP_GREYS = 8
# No camera's signal is this many times its noise.
FINER_THAN_A_CAMERA = 300
# The widths of a small hole and of a speck, as shares of the picture's.
SMALL_HOLE, SPECK = 1 / 16, 1 / 60
# The holes of a part cover about the same area in each picture of it. Dropouts come and go.
STEADY_AREA = 0.8


def holes_in(values: np.ndarray, markers: Sequence[float]) -> np.ndarray:
    """Where the values are markers."""
    return np.isin(values, np.array(markers, np.float32))


def blanked(grids: list[np.ndarray], markers: Sequence[float]) -> list[np.ndarray]:
    """With NaN in place of the markers."""
    return [np.where(holes_in(grid, markers), np.nan, grid) for grid in grids] if markers else grids


def without_markers(ordered: np.ndarray, grids: list[np.ndarray]) -> tuple[np.ndarray, list[float]]:
    """The readings among the sorted values of `grids`, and the markers.

    Formats do not name their marker, and 0, -9999 and 65535 are all in use. It is known as a single value at either
    end, far from all the others. A photo's black or saturated background looks the same, but for the photo's noise.
    """
    first, last = np.searchsorted(ordered, ordered[0], "right"), np.searchsorted(ordered, ordered[-1])
    for start, stop in ((first, last), (first, len(ordered)), (0, last)):
        if start >= stop:
            continue
        readings = ordered[start:stop]
        low, high = percentile(readings, 0.1), percentile(readings, 99.9)
        markers = [float(ordered[0])] * bool(start) + [float(ordered[-1])] * bool(stop < len(ordered))
        gap = min(abs(marker - float(end)) for marker in markers for end in readings[[0, -1]])
        if 0 < high - low < 2 * gap and (
            ordered[0] < 0 or FINER_THAN_A_CAMERA * noise_of(blanked(grids, markers)) < high
        ):
            return readings, markers
    return ordered, []


def _wider_than(holes: np.ndarray, share: float) -> np.ndarray:
    side = 2 * max(1, round(share * min(holes.shape) / 2)) + 1
    kernel = cv2.getStructuringElement(cv2.MORPH_RECT, (side, side))
    # Dilated further than it was eroded, so that the ragged rim of a wide hole stays a part of it.
    return holes & cv2.dilate(cv2.erode(holes, kernel), kernel, iterations=2)


def share_in_small_holes(grids: Sequence[np.ndarray]) -> float:
    """The share of pixels that are NaN, and not in a wide hole."""
    masks = (np.isnan(np.atleast_3d(grid)[..., -1]).astype(np.uint8) for grid in grids)
    return float(np.mean([(mask - _wider_than(mask, SMALL_HOLE)).mean() for mask in masks]))


def widest_dropout(small_holes: Sequence[float]) -> float:
    """How wide a hole may be and still be the sensor's, from each reference's `share_in_small_holes`."""
    if min(small_holes) < STEADY_AREA * max(small_holes):
        return SMALL_HOLE
    return SPECK if max(small_holes) else 0


def bands_of(ordered: np.ndarray) -> tuple[Span, ...]:
    """The stretches that sorted readings fill, such as a part and the table behind it."""
    steps = ordered[(np.linspace(0.001, 0.999, QUANTILES) * (len(ordered) - 1)).astype(int)].astype(float)
    breaks = np.flatnonzero(np.diff(steps) > EMPTY_SHARE * (steps[-1] - steps[0])) + 1
    return tuple((float(band[0]), float(band[-1])) for band in np.split(steps, breaks))


def noise_of(grids: Sequence[np.ndarray]) -> float:
    """How far a sample lies from the line through its neighbours, leaving out the edges of things. NaN is skipped."""
    bends = np.abs(np.concatenate([np.diff(grid, 2, axis=1).ravel() for grid in grids]))
    bends = np.sort(bends[np.isfinite(bends)])
    return float(bends[: len(bends) * 9 // 10 + 1].mean()) if len(bends) else 0.0


def joined(bands: Iterable[Span], margin: float = 0) -> list[Span]:
    """Bands widened by a margin, in order, with those that then overlap made one."""
    result: list[Span] = []
    for low, high in sorted(bands):
        if result and low - margin <= result[-1][1]:
            result[-1] = (result[-1][0], max(result[-1][1], high + margin))
        else:
            result.append((low - margin, high + margin))
    return result


def knots_for(bands: Sequence[Span]) -> tuple[tuple[float, float], ...]:
    """(value, grey) points of a curve that spends the grey scale on the bands, and goes on for as much at each end."""
    width = sum(high - low for low, high in bands)
    gain = max(255 - GAP_GREYS * (len(bands) - 1), 128) / width
    rises = itertools.chain.from_iterable((GAP_GREYS, gain * (high - low)) for low, high in bands)
    greys = (np.cumsum(list(rises)) - GAP_GREYS).tolist()
    inner = list(zip(itertools.chain.from_iterable(bands), greys, strict=True))
    return ((bands[0][0] - 255 / gain, -255), *inner, (bands[-1][1] + 255 / gain, greys[-1] + 255))


def resize_readings(frame: np.ndarray, size: Size, markers: Sequence[float]) -> np.ndarray:
    """`resize`, but no marker is blended into a reading. A pixel that is mostly hole becomes the first marker."""
    if not markers or not (holes := holes_in(frame, markers)).any():
        return resize(frame, size)
    weights = resize((~holes).astype(np.float32), size)
    sums = resize(np.where(holes, np.float32(0), frame), size)
    return np.where(weights >= 0.5, sums / np.maximum(weights, 0.5), np.float32(markers[0]))


def mended(grey: np.ndarray, holes: np.ndarray, widest_dropout: float) -> np.ndarray:
    """Holes are black, but for the dropouts, which are filled from their surroundings."""
    if widest_dropout and grey.ndim == 2:
        mask = holes.astype(np.uint8)
        holes = _wider_than(mask, widest_dropout)
        # The rim of a wide hole is covered too, or its values would seep into the dropouts beside it.
        rim = mask - cv2.erode(holes, np.ones((9, 9), np.uint8))
        grey = cv2.inpaint(grey, rim, 3, cv2.INPAINT_NS)
    return np.where(holes, np.float32(0), grey)
