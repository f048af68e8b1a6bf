"""What a reference scan shows at each place of another scan, and how far a value there may differ by chance."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import cv2
import numpy as np

from oddspot.cues.change.alignment import is_within, sampled, tissue_points

# Slices may be unevenly spaced, so each may lie this many slices from where the motion puts it.
SLIDES = (0, -0.5, 0.5, -1, 1)
# A value is expected if the reference has it within this many slices, and one pixel.
REACH = 1
# Where values change steeply, interpolation errs most. So that range is widened, at each end, by this share of itself.
SLACK = 0.25
# End slices lack a neighbour, so what they hold of the anatomy beyond them cannot be known.
END_MARGIN = 0.25
AIR_GREY = 20
NEIGHBOURS = np.ones((3, 3), np.uint8)


def outline(plane: np.ndarray) -> np.ndarray:
    """The body in a slice, with the air inside it."""
    contours, _ = cv2.findContours((plane > AIR_GREY).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(plane.shape, np.uint8), contours, -1, 1, cv2.FILLED).view(bool)


def _smooth_terms(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(..., 10): the terms of a quadratic in the place."""
    linear = [np.ones(places.shape[1:]), *(2 * along / side - 1 for along, side in zip(places, shape, strict=True))]
    return np.stack([one * other for one, other in combinations_with_replacement(linear, 2)], axis=-1)


@dataclass(frozen=True)
class Expected:
    """One slice, as a reference shows it."""

    grey: np.ndarray
    darkest: np.ndarray
    brightest: np.ndarray
    # Where the reference shows the body.
    is_known: np.ndarray


class Overlay:
    """A reference in a scan's own place and brightness."""

    def __init__(self, scan: np.ndarray, reference: np.ndarray, motion: np.ndarray) -> None:
        self._scan, self._reference, self._motion = scan, reference, motion
        self._light = self._fitted_light()

    def _moved(self, places: np.ndarray) -> np.ndarray:
        return np.tensordot(self._motion, [*places, np.ones(places.shape[1:])], 1)

    def _fitted_light(self) -> np.ndarray:
        """An offset, and a gain that varies smoothly, as an MR coil's does. A lesion is too local to move them."""
        points = tissue_points(self._scan)
        wanted, found = self._scan[*points], sampled(self._reference, places := self._moved(points))
        terms = np.column_stack([found[:, None] * _smooth_terms(points, self._scan.shape), np.ones_like(found)])
        misfit, covered = wanted - found, is_within(self._reference, places)
        for _ in range(6):
            weights = covered / np.hypot(1, misfit / max(2 * np.median(abs(misfit)), 1e-3)) ** 2
            light = np.linalg.lstsq(terms * weights[:, None], wanted * weights)[0]
            misfit = wanted - terms @ light
        return light

    def at(self, index: int) -> Expected:
        """For one of the scan's slices."""
        own = self._scan[index]
        here = np.array([np.full(own.shape, index), *np.indices(own.shape)])
        gain, offset = _smooth_terms(here, self._scan.shape) @ self._light[:-1], self._light[-1]
        places, along = self._moved(here), np.array([1, 0, 0])[:, None, None]

        def misfit(slide: float) -> float:
            few = np.s_[..., ::3, ::3]
            return abs(gain[few] * sampled(self._reference, places[few] + slide * along) + offset - own[few]).mean()

        is_covered = is_within(self._reference, places, END_MARGIN)
        places = places + min(SLIDES, key=misfit) * along
        # Interpolation hides a slice's own extremes, so the nearest slice is looked at too.
        nearest = np.array([places[0].round(), *places[1:]])
        planes = np.array(
            [sampled(self._reference, one) for one in (places, nearest, places - REACH * along, places + REACH * along)]
        )
        is_known = outline(planes.min(axis=0)) & is_covered
        planes = (gain * planes + offset).astype(np.float32)
        darkest, brightest = cv2.erode(planes.min(axis=0), NEIGHBOURS), cv2.dilate(planes.max(axis=0), NEIGHBOURS)
        slack = SLACK * (brightest - darkest)
        return Expected(planes[0], darkest - slack, brightest + slack, is_known)
