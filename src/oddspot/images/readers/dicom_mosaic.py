"""Siemens mosaics, which pack a volume's slices side by side into one picture."""

import math
import warnings
from dataclasses import replace

import numpy as np
from pydicom import Dataset

from oddspot.errors import ImageError
from oddspot.images.readers.dicom_header import Plane, normal_of, number

with warnings.catch_warnings(action="ignore"):  # The package warns that it is experimental.
    from nibabel.nicom import csareader

IMAGES_IN_MOSAIC = 0x0019100A


def _count_and_normal(header: Dataset) -> tuple[int, np.ndarray | None]:
    """Both are in the maker's private tags, which anonymising may have removed."""
    csa = csareader.get_csa_header(header)
    count = csareader.get_n_mosaic(csa) if csa else None
    if not count and IMAGES_IN_MOSAIC in header:
        value = header[IMAGES_IN_MOSAIC].value
        count = int.from_bytes(value, "little") if isinstance(value, bytes) else value
    return int(count or 0), csareader.get_slice_normal(csa) if csa else None


def unpack(mosaic: np.ndarray, header: Dataset, plane: Plane | None) -> list[tuple[np.ndarray, Plane]]:
    """Each slice, and where it lies."""
    count, normal = _count_and_normal(header)
    across = math.ceil(math.sqrt(count))
    step = number(header, "SpacingBetweenSlices", 0) or number(header, "SliceThickness", 0)
    if not (plane and count and step) or any(side % across for side in mosaic.shape):
        raise ImageError("it is a mosaic whose header does not say how its slices are packed; convert it to NIfTI")
    rows, columns = (side // across for side in mosaic.shape)
    slices = mosaic.reshape(across, rows, across, columns).swapaxes(1, 2).reshape(-1, rows, columns)[:count]
    # The header places the whole mosaic as if it were one slice, with the same centre as the first.
    right = np.multiply(plane.directions[:3], plane.spacing[1] * (mosaic.shape[1] - columns) / 2)
    down = np.multiply(plane.directions[3:], plane.spacing[0] * (mosaic.shape[0] - rows) / 2)
    first, onwards = plane.position + right + down, step * (normal_of(plane.directions) if normal is None else normal)
    return [(values, replace(plane, position=first + index * onwards)) for index, values in enumerate(slices)]
