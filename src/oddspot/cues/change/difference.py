"""Finds what is new in a scan, against the references that show the same subject."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from oddspot.cues.change.alignment import Stack, refined, rough_motion
from oddspot.cues.change.overlay import Expected, Overlay, outline
from oddspot.runtime import workers

MOST_REFERENCES = 4
# A reference's slices to one of the scan's. Most scans keep their protocol, so that is tried first.
SAME_STEP, OTHER_STEPS = (1.0,), (1 / 5, 1 / 3, 1 / 2, 2 / 3, 4 / 5, 5 / 4, 3 / 2, 2.0, 3.0, 5.0)
# The fine detail of two scans of one subject correlates at least this well.
SAME_SUBJECT = 0.9
DETAIL_BLUR = 3
# A change counts where it is at least this wide and deep. Vessels, folds and edges that have moved are thinner.
WIDTH_MM, DEPTH_MM = 8, 4
# In a very small subject, such as a mouse, this many voxels are enough.
MOST_VOXELS = 9
# A change has to be this many times what a fifth of the body has in some slice,
ABOVE_THE_REST, REST_PERCENTILE = 3, 80
# and this many times the most by which one reference differs from the others.
ABOVE_LEFT_OUT = 1.5
EDGE_SHARE = 0.6
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _detail(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.GaussianBlur(plane, (0, 0), DETAIL_BLUR)


def likeness(scan: np.ndarray, overlay: Overlay) -> float:
    """The median, over some slices, of the correlation between their fine detail and the reference's."""
    correlations = []
    for index in range(0, len(scan), len(scan) // 12 + 1):
        expected = overlay.at(index)
        if (inside := expected.is_known & outline(scan[index])).any():
            own, theirs = _detail(scan[index])[inside], _detail(expected.grey)[inside]
            correlations.append(own @ theirs / max(np.linalg.norm(own) * np.linalg.norm(theirs), 1e-6))
    return float(np.median(correlations or 0))


def same_subject(scan: Stack, references: Sequence[Stack]) -> list[Overlay]:
    """Those of the closest few references that fit the scan in fine detail."""

    def fitted(reference: Stack) -> Overlay | None:
        for ratios in (SAME_STEP, OTHER_STEPS):
            motion = refined(rough_motion(scan, reference, ratios)[1], scan.voxels, reference.voxels)
            if likeness(scan.voxels, overlay := Overlay(scan.voxels, reference.voxels, motion)) >= SAME_SUBJECT:
                return overlay
        return None

    closest = sorted(references, key=lambda one: rough_motion(scan, one, SAME_STEP + OTHER_STEPS)[0])
    return [overlay for overlay in workers.map_in_order(fitted, closest[:MOST_REFERENCES], workers.cores()) if overlay]


def _beyond(grey: np.ndarray, references: Sequence[Expected], disc: np.ndarray) -> np.ndarray:
    """How far a slice is brighter or darker than all the references, in patches that hold the whole disc."""
    brighter = np.fmin.reduce([np.where(one.is_known, grey - one.brightest, np.nan) for one in references])
    darker = np.fmin.reduce([np.where(one.is_known, one.darkest - grey, np.nan) for one in references])
    body = outline(grey)
    return np.maximum(*(cv2.morphologyEx(np.fmax(one, 0) * body, cv2.MORPH_OPEN, disc) for one in (brighter, darker)))


def _left_out(references: Sequence[Expected], disc: np.ndarray) -> float:
    """The most by which one reference's slice lies beyond all the others'."""
    if len(references) < 2:
        return 0
    return max(
        (_beyond(one.grey, [other for other in references if other is not one], disc) * one.is_known).max()
        for one in references
    )


def _disc(pixel: tuple[float, float]) -> np.ndarray:
    height, width = (np.clip(2 * round((WIDTH_MM / side - 1) / 2) + 1, 3, MOST_VOXELS) for side in pixel)
    return (np.hypot(*np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))) <= 1.2).view(np.uint8)


def _outlined(cores: np.ndarray, differences: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """Spreads each core's value out to where the plain difference has fallen by about half, which is its true edge."""
    # Only within a slice, so that none is flagged for its neighbour's sake.
    spread = ndimage.maximum_filter(cores, (1, *disc.shape))
    for plane, difference in zip(spread, differences, strict=True):
        plane *= cv2.morphologyEx((difference >= EDGE_SHARE * plane).view(np.uint8), cv2.MORPH_OPEN, CROSS)
    return spread


def changes(
    scan: np.ndarray, overlays: Sequence[Overlay], pixel: tuple[float, float], slice_distance: float, least: float
) -> np.ndarray:
    """In the scan's shape: each place's change, where 1 is the most that chance explains.

    Sizes are in millimetres, and `least` is the smallest change that counts, in grey levels.
    """
    disc, depth = _disc(pixel), np.clip(round(DEPTH_MM / slice_distance), 1, MOST_VOXELS)
    cores, differences, left_out = np.zeros_like(scan), np.zeros_like(scan), np.zeros(len(scan))

    def compare(index: int) -> tuple[np.ndarray, np.ndarray, float]:
        expected = [overlay.at(index) for overlay in overlays]
        return _beyond(scan[index], expected, disc), abs(scan[index] - expected[0].grey), _left_out(expected, disc)

    for index, found in enumerate(workers.map_in_order(compare, range(len(scan)), workers.cores())):
        cores[index], differences[index], left_out[index] = found
    cores, left_out = ndimage.grey_opening(cores, (depth, 1, 1)), ndimage.grey_opening(left_out, depth)
    rest = np.percentile(cores.max(axis=0)[outline(scan.max(axis=0))], REST_PERCENTILE)
    limit = max(least, ABOVE_THE_REST * rest, ABOVE_LEFT_OUT * left_out.max())
    return _outlined(cores, differences, disc) / np.float32(limit)
