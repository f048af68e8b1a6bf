"""Motions: where each point of one frame lies in another.

A motion is a (2, 3) matrix on points (x, y), which run from -1 at a frame's left or top edge to 1 at the other.
So one motion serves a picture at every resolution.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from oddspot.images.transforms.resize import Size, resize

STILL = np.eye(2, 3, dtype=np.float32)
ECC_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)
CORNERS = np.array([[-1, -1, 1], [1, -1, 1], [-1, 1, 1], [1, 1, 1]])


def _square(motion: np.ndarray) -> np.ndarray:
    return np.vstack([motion, [0, 0, 1]])


def then(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The motion that takes a point by `first`, and then by `second`."""
    return (second @ _square(first)).astype(np.float32)


def inverse(motion: np.ndarray) -> np.ndarray:
    """The way back."""
    return np.linalg.pinv(_square(motion))[:2].astype(np.float32)


def onto_box(box: Sequence[float], size: Sequence[int]) -> np.ndarray:
    """From a frame onto a box of (left, top, right, bottom) pixels in a picture of (height, width)."""
    left, top, right, bottom = np.divide(box, [size[1], size[0]] * 2)
    return np.array([[right - left, 0, left + right - 1], [0, bottom - top, top + bottom - 1]], np.float32)


def box_around(motion: np.ndarray, size: Sequence[int], margin: int = 0) -> tuple[int, int, int, int]:
    """The pixels of a picture that a frame lands on, as (left, top, right, bottom). At least one lies inside."""
    sides = np.array(size[1::-1])
    corners = ((CORNERS @ motion.T + 1) * sides / 2).round(2)
    left, top = (np.floor(corners.min(axis=0)) - margin).clip(0, sides - 1).astype(int).tolist()
    right, bottom = (np.ceil(corners.max(axis=0)) + margin).clip([left + 1, top + 1], sides).astype(int).tolist()
    return left, top, right, bottom


def in_pixels(motion: np.ndarray, start: Sequence[int], end: Sequence[int]) -> np.ndarray:
    """A motion as OpenCV's matrix, from the pixels of a frame of one (height, width) to those of another."""
    half, start_half = np.array(end[1::-1]) / 2, np.array(start[1::-1]) / 2
    linear = half[:, None] * motion[:, :2] / start_half
    return np.column_stack([linear, half * (motion[:, 2] + 1) - 0.5 - linear @ (start_half - 0.5)])


def pulled(
    values: np.ndarray,
    motion: np.ndarray,
    size: Size,
    *,
    how: int = cv2.INTER_LINEAR,
    outside: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """A frame of `size`, each pixel of which is taken from where the motion puts it in `values`."""
    matrix = in_pixels(motion, size, values.shape)
    return cv2.warpAffine(values, matrix, size[::-1], flags=how | cv2.WARP_INVERSE_MAP, borderMode=outside)


def cut_out(picture: np.ndarray, motion: np.ndarray, size: Size) -> np.ndarray:
    """`pulled` for a picture: brought to scale first, since a warp alone would alias fine patterns."""
    left, top, right, bottom = box = box_around(motion, picture.shape, margin=4)
    scale = 1 / max(1e-3, np.sqrt(abs(np.linalg.det(in_pixels(motion, size, picture.shape)[:, :2]))))
    part = np.ascontiguousarray(picture[top:bottom, left:right])
    if scale < 1:
        part = resize(part, (max(1, round(scale * (bottom - top))), max(1, round(scale * (right - left)))))
    within = then(motion, inverse(onto_box(box, picture.shape)))
    return pulled(part, within, size, how=cv2.INTER_CUBIC, outside=cv2.BORDER_REPLICATE)


def small_shift(anchor: np.ndarray, picture: np.ndarray, most: Sequence[float]) -> np.ndarray:
    """The motion from one grey picture to another of its size that lies nearly alike, by at most (x, y) points."""
    try:
        _, found = cv2.findTransformECC(anchor, picture, STILL.copy(), cv2.MOTION_TRANSLATION, ECC_STEPS)
    except cv2.error:  # They are featureless, or have nothing in common.
        return STILL
    shift = 2 * found[:, 2] / anchor.shape[::-1]
    return np.column_stack([np.eye(2), shift.clip(np.negative(most), most)]).astype(np.float32)
