"""Paints out the marks that are too small to be defects, before the model sees them."""

import math

import cv2
import numpy as np

from oddspot.images.transforms.resize import Size, resize

# A mark is looked for at no more than this many pixels across, since a larger picture only costs time.
WORKING_WIDTH = 8
# A mark stands out from its surroundings by this many times the picture's usual difference, and this many grey levels.
STANDS_OUT, LEAST_CONTRAST = 5, 8
# Marks this close together are one mark, so that a broken scratch is not taken for a row of specks.
GAP = np.ones((5, 5), np.uint8)


def _as_bytes(frame: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Bytes, which OpenCV's wide median needs, and the offset and step that lead back."""
    if frame.dtype == np.uint8:
        return frame, 0, 1
    low, high = np.percentile(frame[::4, ::4], [1, 99])
    # Room is left on both sides for the marks themselves.
    step = (high - low) / 191 or 1
    return ((frame - low) / step + 32).round().clip(0, 255).astype(np.uint8), low - 32 * step, step


def without_specks(frame: np.ndarray, pixels: float, least_size: Size) -> np.ndarray:
    """The frame, perhaps smaller but never below `least_size`, without its marks of up to `pixels` across."""
    height, width = frame.shape[:2]
    scale = min(1, max(WORKING_WIDTH / pixels, least_size[0] / height, least_size[1] / width))
    frame, across = resize(frame, (round(scale * height), round(scale * width))), scale * pixels
    levels, offset, step = _as_bytes(frame)
    # The median of a window that is over twice a mark's area does not see the mark.
    around = cv2.medianBlur(np.ascontiguousarray(levels), min(255, 2 * math.ceil(across) + 1))
    difference = np.atleast_3d(cv2.absdiff(levels, around)).max(axis=2)
    marked = difference > max(LEAST_CONTRAST, STANDS_OUT * np.median(difference[::4, ::4]))
    _, marks, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(marked.view(np.uint8), GAP))
    # The lens and the sensor blur a mark by about a pixel on each side.
    is_small = stats[:, 2:4].max(axis=1) - (len(GAP) - 1) <= across + 2
    is_small[0] = False
    specks, clean = is_small[marks], frame.copy()
    clean[specks] = around[specks] * step + offset
    return clean
