"""TIFF files: any depth, any number of pages."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from oddspot.errors import ImageError
from oddspot.images.readers.raster import from_arrays, upright
from oddspot.images.scan import Scan, check_size


def _values(page: Any) -> np.ndarray:
    values = page.asarray()
    if page.axes == "SYX":
        values = np.moveaxis(values, 0, -1)
    white = 2**page.bitspersample - 1
    if page.photometric == PHOTOMETRIC.PALETTE:
        # The table is 16-bit by the standard, though some writers fill it with 8-bit values.
        table = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        values = table.T.astype(np.uint8)[values.astype(np.intp)]
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        paper = 1 - values[..., :4] / np.float32(white)
        values = (paper[..., :3] * paper[..., 3:] * white).round().astype(values.dtype)
    elif page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
        values = ~values if values.dtype == bool else white - values
    elif page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    ):
        raise ImageError(f"TIFF colour space {PHOTOMETRIC(page.photometric).name} is not read; save it as RGB")
    if 1 < page.bitspersample < 8 and page.photometric != PHOTOMETRIC.PALETTE:
        values = values * np.uint8(255 // white)
    return upright(values, page.tags.valueof("Orientation", 1))


def read_tiff(path: Path) -> Scan:
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        check_size(first.imagelength, first.imagewidth, len(tiff.pages))
        pages = [page.aspage() for page in tiff.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or [first]
        for page in pages:
            check_size(page.imagelength, page.imagewidth, len(pages))
        return from_arrays([_values(page) for page in pages])
