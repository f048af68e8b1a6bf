"""What the volume formats that name no modality share: voxels and an affine to a scan."""

import math
from dataclasses import replace

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.geometry import Geometry
from oddspot.images.readers.budget import reserve
from oddspot.images.readers.raster import units_of
from oddspot.images.scan import Scan, Span
from oddspot.images.transforms.windows import scaled_by_tissue, stretched

# Only CT has air at about -1000.
AIR_BELOW = -800
# No scanner pads a CT with less. A lone value this far down, such as -9999, marks voxels with no reading.
LOWEST_PADDING = -9000


def geometry_of(sides: tuple[int, ...], affine: np.ndarray, unit: str = "mm") -> Geometry:
    """`sides` are up to three in space, and then any others, which count as time."""
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ImageError("its header gives no valid spacing or orientation")
    if min(sides, default=0) < 1:
        raise ImageError("the image has no pixels")
    shape = (*(*sides, 1, 1)[:3], math.prod(sides[3:]))
    return Geometry(shape, affine, is_four_dimensional=len(sides) > 3, unit=unit)


def reserve_volume(geometry: Geometry, channels: int, dtype: np.dtype) -> None:
    """Check a header's figures, before its voxels are read."""
    if dtype.kind not in "uif":
        raise ImageError(f"voxels of type {dtype.name} are not read; save their magnitude")
    slices, rows, columns = geometry.view_shape
    reserve(rows, columns, slices * geometry.shape[3], channels, dtype)


def scan_of(
    voxels: np.ndarray, geometry: Geometry, window: Span | None, slope: float = 1, intercept: float = 0
) -> Scan:
    """`voxels` are of the geometry's shape, with a last axis of colours if they have any."""
    if voxels.ndim == 5:
        return Scan(geometry.slices(voxels[..., :3]), units_of(voxels.dtype), geometry=geometry)

    def rescaled(frame: np.ndarray) -> np.ndarray:
        return frame * np.float32(slope) + np.float32(intercept)

    scan = Scan(geometry.slices(voxels), "float", rescaled, geometry=geometry)
    if window:
        return stretched(scan, window, clip=True)
    sample = scan.sample()
    if (marker := sample.min()) < LOWEST_PADDING and sample[sample > marker].min(initial=0) > marker / 2:
        sample = sample[sample > marker]
        floor = sample.min(initial=0)
        scan = replace(scan, convert=lambda frame: np.maximum(rescaled(frame), floor))
    if np.count_nonzero(sample < AIR_BELOW) > sample.size / 100:
        return replace(scan, units="hounsfield")
    return scaled_by_tissue(scan, sample)
