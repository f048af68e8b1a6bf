"""What a TIFF's samples mean: colour space, extra samples and the size of a pixel."""

import math
import re
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from oddspot.errors import ImageError
from oddspot.images.readers.raster import strips

# Their decoders give RGB.
CONVERTS_YCBCR = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
MILLIMETRES = {"mm": 1, "cm": 10, "um": 1e-3, "µm": 1e-3, "\\u00B5m": 1e-3, "micron": 1e-3, "nm": 1e-6}
LARGEST_SPARE_TILE = 2**26


def _has_alpha(page: Any) -> bool:
    return page.extrasamples[:1] == (EXTRASAMPLE.UNASSALPHA,) or (page.samplesperpixel == 4 and not page.extrasamples)


def check_page(page: Any) -> None:
    """Refuse by name, before anything is decoded, what `colours_of` could not make a picture of."""
    space = page.photometric
    is_grey = space in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    is_ycbcr = space == PHOTOMETRIC.YCBCR and page.compression in CONVERTS_YCBCR
    if not (is_grey or is_ycbcr or space in (PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)):
        raise ImageError(f"TIFF colour space {getattr(space, 'name', space)} is not read; save it as RGB")
    if page.samplesperpixel > (5 if space == PHOTOMETRIC.SEPARATED else 3 if is_grey and not _has_alpha(page) else 4):
        raise ImageError(f"{page.samplesperpixel} bands is past the limit of 3 colours; save the ones that matter")
    if page.dtype is None or page.dtype.kind not in "buif":
        raise ImageError("its samples are not of a type that holds pixels")
    # tifffile would paint black what the file does not even list.
    if len(page.dataoffsets) < math.prod(page.chunked) and not page.is_contiguous:
        raise ImageError("cannot be read: its header promises more pixels than it holds")
    # A tile is decoded whole, however little of it lies in the picture.
    if math.prod(page.chunks) > max(LARGEST_SPARE_TILE, math.prod(page.shape) * 5 // 4):
        raise ImageError("its tiles are far larger than the picture")


def with_three_colours(values: np.ndarray) -> np.ndarray:
    """Two channels become red and green. As they are, they would be taken for grey and alpha."""
    return np.pad(values, ((0, 0), (0, 0), (0, 1))) if values.shape[2] == 2 else values


def _without_inks(values: np.ndarray, white: float) -> np.ndarray:
    colours = np.empty((*values.shape[:2], 3), values.dtype)
    for rows in strips(*values.shape[:2]):
        paper = 1 - values[rows, :, :4] / np.float32(white)
        colours[rows] = (paper[..., :3] * paper[..., 3:] * white).round()
    return colours


def colours_of(values: np.ndarray, page: Any) -> np.ndarray:
    """(height, width, samples) as stored, to grey or RGB with perhaps an alpha channel."""
    white = 2 ** int(np.max(page.bitspersample)) - 1
    if page.photometric == PHOTOMETRIC.PALETTE:
        # The table is 16-bit by the standard, though some writers fill it with 8-bit values.
        table = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return table.T.astype(np.uint8)[values[..., 0].view(np.uint8) if values.dtype == bool else values[..., 0]]
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return _without_inks(values, white)
    if page.extrasamples and not _has_alpha(page):
        # An associated alpha is already multiplied in, and a fourth sample beside RGB is padding.
        is_spare = page.photometric == PHOTOMETRIC.RGB or page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
        values = values[..., :-1] if is_spare else with_three_colours(values)
    if page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
        values = ~values if values.dtype == bool else white - values
    return values * np.uint8(255 // white) if isinstance(page.bitspersample, int) and 1 < white < 255 else values


def pixel_size(tiff: Any, page: Any) -> tuple[float, float, bool]:
    """A pixel's height and width, and whether they are millimetres. Dots per inch give only its proportions."""
    description = tiff.pages.first.description
    if found := re.search(r"\|MPP = (\d+\.?\d*)", description):
        return float(found[1]) / 1000, float(found[1]) / 1000, True
    ome = dict(re.findall(r'PhysicalSize([XY](?:Unit)?)="([^"]*)"', description.partition("</Pixels>")[0]))
    if {"X", "Y"} <= set(ome) and (unit := MILLIMETRES.get(ome.get("XUnit", "um"))):
        return float(ome["Y"]) * unit, float(ome["X"]) * unit, True
    (down, per_down), (across, per_across) = (page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX")
    unit = MILLIMETRES.get((tiff.imagej_metadata or {}).get("unit", ""))
    return per_down / down * (unit or 1), per_across / across * (unit or 1), unit is not None
