"""NIfTI files, 2-D to 4-D."""

import gzip
import math
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np

from oddspot.errors import ImageError
from oddspot.images.geometry import Geometry
from oddspot.images.scan import MAX_VOXELS, Scan, Span, check_size
from oddspot.images.transforms.windows import scaled_by_tissue, stretched

# NIfTI names no modality, but only CT has air at about -1000.
AIR_BELOW = -800


def read_nifti(path: Path, window: Span | None, *, compressed: bool, version: int) -> Scan:
    with gzip.open(path) if compressed else path.open("rb") as stream:
        kind = nibabel.Nifti1Image if version == 1 else nibabel.Nifti2Image
        image = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
        if image.get_data_dtype().kind not in "uif":
            raise ImageError("colour and complex NIfTI files are not read")
        sides = (*image.shape, 1, 1)[:3]
        shape = (*sides, math.prod(image.shape[3:]))
        if math.prod(shape) > MAX_VOXELS:
            raise ImageError(f"{math.prod(shape):,} voxels is past the limit of {MAX_VOXELS:,}")
        thin, height, width = sorted(sides)
        check_size(height, width, thin * shape[3])
        proxy = image.dataobj
        volume = proxy.get_unscaled().reshape(shape, order="F")
    slope, intercept = np.float32(proxy.slope), np.float32(proxy.inter)
    geometry = Geometry(shape, image.affine, is_four_dimensional=len(image.shape) > 3)
    scan = Scan(geometry.slices(volume), "float", lambda frame: frame * slope + intercept, geometry=geometry)
    if window:
        return stretched(scan, window, clip=True)
    if np.percentile(scan.sample(), 1) < AIR_BELOW:
        return replace(scan, units="hounsfield")
    return scaled_by_tissue(scan)
