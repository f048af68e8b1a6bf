"""The least by which two photos of one part differ. Its score is the floor of every threshold."""

import cv2
import numpy as np

from oddspot.images.transforms.resize import as_rgb

SHIFT_DOWN, SHIFT_ACROSS = 2, 3


def shifted(picture: np.ndarray) -> np.ndarray:
    """Moved by whole pixels. Several references show their own noise and turns, and steady ones have none to add."""
    padded = np.pad(as_rgb(picture), [(SHIFT_DOWN, 0), (SHIFT_ACROSS, 0), (0, 0)], mode="symmetric")
    return padded[:-SHIFT_DOWN, :-SHIFT_ACROSS]


def nudged(picture: np.ndarray) -> np.ndarray:
    """Shifted, turned a little and given some noise: all that a lone reference can tell of other good images."""
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), 400 / max(height, width), 1)
    motion[:, 2] += SHIFT_ACROSS, SHIFT_DOWN
    moved = cv2.warpAffine(picture, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return as_rgb(moved) + np.random.default_rng(0).normal(0, 1, (height, width, 1)).astype(np.float32)
