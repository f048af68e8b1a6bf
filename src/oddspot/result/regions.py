"""The connected parts of a mask."""

from dataclasses import dataclass

import cv2
import numpy as np

# A part of a mask that is thinner than this share of a patch is no region.
SLIVER = 0.3

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Region:
    """`box` is (left, top, right, bottom) in pixels, with right and bottom just outside the region."""

    box: Box
    area: int
    peak: float


def without_slivers(mask: np.ndarray, values: np.ndarray, patch: float) -> np.ndarray:
    """Where a map just grazes the level, it leaves a speck far thinner than anything that the model can see."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_sliver = stats[:, 2:4].min(axis=1) < SLIVER * patch
    # The background is none, and neither is the part that holds the peak.
    is_sliver[[0, labels.flat[values.argmax()]]] = False
    return mask & ~is_sliver[labels] if is_sliver.any() else mask


def labelled(mask: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, list[Region], np.ndarray]:
    """Each pixel's region, counted from 1; the regions in that order; and their centres as (column, row)."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    regions = []
    for label, (left, top, width, height, area) in enumerate(stats.tolist()[1:], start=1):
        inside = np.s_[top : top + height, left : left + width]
        peak = float(values[inside].max(where=labels[inside] == label, initial=-np.inf))
        regions.append(Region((left, top, left + width, top + height), area, peak))
    return labels, regions, centres[1:]
