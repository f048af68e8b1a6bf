"""Lays a reference scan over another scan. Both are (slices, rows, columns) of grey, and no header is trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

THUMBNAIL, MOST_SLICES_COMPARED = 24, 48
# From coarse to fine, in pixels.
BLURS, STEPS, POINTS = (4, 2, 1), 8, 4000
# Keeps a direction in which nothing varies, such as along a cylinder, where it started.
DAMPING = 1e-3


def blurred(volume: np.ndarray, pixels: float) -> np.ndarray:
    """Each slice by itself."""
    return np.stack([cv2.GaussianBlur(plane, (0, 0), pixels) for plane in volume])


def sampled(volume: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The values at (3, ...) places, between voxels too."""
    return ndimage.map_coordinates(volume, places, order=1, mode="nearest")


def is_within(volume: np.ndarray, places: np.ndarray, margin: float = 0) -> np.ndarray:
    """Which of (3, ...) places the volume covers."""
    return np.all(
        [
            abs(along - (side - 1) / 2) <= (side - 1) / 2 - margin
            for along, side in zip(places, volume.shape, strict=True)
        ],
        axis=0,
    )


def _centre(plane: np.ndarray) -> tuple[float, float]:
    moments = cv2.moments(plane.clip(min=0) + np.float32(1e-3))
    return moments["m01"] / moments["m00"], moments["m10"] / moments["m00"]


@dataclass(frozen=True)
class Stack:
    """A scan, with what it takes to tell quickly which of another's slices match its own."""

    voxels: np.ndarray
    # For each slice: its centre of mass, and a small picture around that as a unit vector.
    centres: np.ndarray
    thumbnails: np.ndarray

    @classmethod
    def of(cls, voxels: np.ndarray) -> "Stack":
        """From float32 voxels."""
        centres, side = np.array([_centre(plane) for plane in voxels]), max(voxels.shape[1:])
        crops = (cv2.getRectSubPix(plane, (side, side), (x, y)) for plane, (y, x) in zip(voxels, centres, strict=True))
        small = np.stack([cv2.resize(crop, (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA).ravel() for crop in crops])
        small -= small.mean(axis=1, keepdims=True)
        return cls(voxels, centres, small / np.linalg.norm(small, axis=1, keepdims=True).clip(min=1e-6))


def rough_motion(scan: Stack, reference: Stack, ratios: Sequence[float]) -> tuple[float, np.ndarray]:
    """How unlike the two are where their slices match best, and a (3, 4) motion from the scan to the reference.

    `ratios` are the numbers of the reference's slices to one of the scan's that are tried.
    """
    count = len(reference.voxels)
    filled = np.flatnonzero(scan.thumbnails.any(axis=1))
    own = filled[:: len(filled) // MOST_SLICES_COMPARED + 1]
    costs = 1 - scan.thumbnails[own] @ reference.thumbnails.T
    best = np.inf, np.eye(3, 4)
    for ratio in ratios:
        offsets = np.arange(-round(ratio * len(scan.voxels)), count)
        theirs = (offsets[:, None] + ratio * own).round().astype(int)
        is_shared, theirs = (theirs >= 0) & (theirs < count), theirs.clip(0, count - 1)
        shared = is_shared.sum(axis=1)
        means = (costs[np.arange(len(own)), theirs] * is_shared).sum(axis=1) / shared.clip(min=1)
        # A few slices at the ends match by luck more easily than many do.
        means = np.where(2 * shared > shared.max(), means * shared.max() / shared.clip(min=1), np.inf)
        if (cost := means[at := means.argmin()]) < best[0]:
            shift = np.median((reference.centres[theirs[at]] - scan.centres[own])[is_shared[at]], axis=0)
            best = float(cost), np.column_stack([np.diag([ratio, 1, 1]), [offsets[at], *shift]])
    return best


def tissue_points(voxels: np.ndarray) -> np.ndarray:
    """(3, points) of voxels that are brighter than the air, always the same for one scan."""
    places = np.random.default_rng(0).integers(voxels.shape, size=(8 * POINTS, 3)).T
    values = voxels[*places]
    return places[:, values >= (values.min() + values.mean()) / 2][:, :POINTS]


def refined(motion: np.ndarray, scan: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Gauss-Newton steps on the affine motion. Places that fit badly, such as a lesion, count for little."""
    middle, reach = (np.array(scan.shape)[:, None] - 1) / 2, np.array(scan.shape)[:, None] / 2
    # Steps are solved for about the middle and per half side, where they are of one size and independent.
    centring = np.vstack([np.hstack([np.diag(1 / reach[:, 0]), -middle / reach]), [0, 0, 0, 1]])
    for blur in BLURS:
        own, theirs = blurred(scan, blur), blurred(reference, blur)
        points = tissue_points(own)
        wanted, points = own[*points], np.vstack([points, np.ones(points.shape[1])])
        for _ in range(STEPS):
            places = motion @ points
            if (weights := is_within(theirs, places, -0.5).astype(float)).sum() < 100:
                return motion
            found = sampled(theirs, places)
            light = np.column_stack([found, np.ones_like(found)])
            gain, offset = np.linalg.lstsq(light * weights[:, None], wanted * weights)[0]
            misfit = wanted - gain * found - offset
            weights /= 1 + misfit**2 / max(np.average(misfit**2, weights=weights), 1e-6)
            slopes = [
                sampled(theirs, places + half) - sampled(theirs, places - half) for half in np.eye(3)[..., None] / 2
            ]
            effects = np.vstack([*(gain * slope * (centring @ points) for slope in slopes), light.T])
            normal = (effects * weights) @ effects.T
            normal[range(12), range(12)] += DAMPING * normal.diagonal()[:12].max()
            step = np.linalg.lstsq(normal, (effects * weights) @ misfit)[0][:12].reshape(3, 4)
            motion = motion + step @ centring
            if abs(step).max() < 0.02 * blur:
                break
    return motion
