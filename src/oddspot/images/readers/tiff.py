"""TIFF files by their series and axes: pictures, stacks, channels and pyramids."""

import logging
import math
import re
import struct
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from oddspot.errors import ImageError
from oddspot.images.readers.budget import reserve
from oddspot.images.readers.files import File
from oddspot.images.readers.raster import from_arrays, upright
from oddspot.images.readers.tiff_pixels import check_page, colours_of, pixel_size, with_three_colours
from oddspot.images.scan import MAX_FRAMES, MAX_PIXELS, MAX_TINY_FRAMES, Scan, check_size

# Beside the slide, these hold its label and a photo of the glass.
SLIDE_KINDS = ("svs", "ndpi", "scn", "bif", "philips", "qpi", "avs")
PREVIEW_NAMES = ("thumbnail", "label", "macro", "overview", "preview", "label image", "macro image")
LARGEST_WHOLE_SLIDE, LARGEST_PHOTO = 2048**2, 50_000_000

# What it logs about a damaged file is said on the file's row.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def _size(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _check_pages(tiff: Any) -> None:
    """tifffile makes an object for each page that the file has, or that its description promises."""
    first = tiff.pages.first
    if (pages := len(tiff.pages)) > MAX_TINY_FRAMES:
        check_size(first.imagelength, first.imagewidth, pages)
    for image in re.findall(r"<(?:\w+:)?Pixels [^>]*>", first.description):
        planes = math.prod(map(int, re.findall(r"""Size[ZTC]=["'](\d+)""", image)))
        if planes > 4 * MAX_FRAMES:
            raise ImageError(f"{planes:,} planes is past the limit of {MAX_FRAMES:,} frames")


def _is_preview(series: Any, main: Any) -> bool:
    if series.keyframe.is_reduced or series.keyframe.is_mask or series.name.lower() in PREVIEW_NAMES:
        return True
    (height, width), (full_height, full_width) = _size(series), _size(main)
    is_scaled_down = 2 * width <= full_width + 1 and abs(height - width * full_height / full_width) <= 2
    return len(series) == 1 and is_scaled_down


def _pictures(tiff: Any) -> list[Any]:
    """The series that hold the file's own pictures, without its previews."""
    if not tiff.series or not all(min(_size(series)) for series in tiff.series):
        raise ImageError("the image has no pixels")
    main = max(tiff.series, key=lambda series: (not series.keyframe.is_mask, math.prod(_size(series))))
    if main.kind in SLIDE_KINDS:
        return [main]
    chosen = [series for series in tiff.series if series is main or not _is_preview(series, main)]
    if len({(_size(series), series.dtype, series.keyframe.samplesperpixel) for series in chosen}) > 1:
        raise ImageError("its pages differ in size or depth; save them as separate files")
    return chosen


def _at_level(series: Any, level: int | None) -> Any:
    if level is None or len(series.levels) == 1:
        return series
    if not 0 <= level < len(series.levels):
        raise ImageError(f"it has levels 0 to {len(series.levels) - 1}, and no level {level}")
    return series.levels[level]


def _largest_picture(series: Any, level: int | None) -> float:
    """The pixels past which it is read in tiles. A camera's photo may be saved as a pyramid too."""
    is_pyramid = series.keyframe.is_tiled and len(series.levels) > 1
    if series.kind in SLIDE_KINDS or (is_pyramid and level is not None):
        return LARGEST_WHOLE_SLIDE
    return LARGEST_PHOTO if is_pyramid else MAX_PIXELS if series.keyframe.is_tiled else math.inf


def _colour_axis(series: Any) -> str:
    """Up to three channels make one colour picture. More are frames of their own, so that none is lost."""
    is_grey = series.keyframe.samplesperpixel == 1
    return "C" if is_grey and series.sizes.get("channel", 1) in (2, 3) else "S"


def _frame_count(series: Any) -> int:
    """How many pictures a series holds."""
    colours = dict(zip(series.axes, series.shape, strict=True)).get(_colour_axis(series), 1)
    return math.prod(series.shape) // (math.prod(_size(series)) * colours)


def _frames(series: Any) -> list[np.ndarray]:
    page, values = series.keyframe, series.asarray(maxworkers=1)
    if (axis := series.axes.find(_colour_axis(series))) >= 0:
        values = np.moveaxis(values, axis, -1)
    planes = values.reshape(_frame_count(series), *_size(series), -1)
    coloured = (with_three_colours(one) if _colour_axis(series) == "C" else colours_of(one, page) for one in planes)
    return [upright(one, page.tags.valueof("Orientation", 1)) for one in coloured]


def _problem(tiff: Any, pictures: list[Any]) -> str | None:
    """tifffile reads what it can of a stack that is cut off, and only logs the rest."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    following = tiff.filehandle.read(tiff.tiff.offsetsize).ljust(tiff.tiff.offsetsize, b"\0")
    has_lost_pages = struct.unpack(tiff.tiff.offsetformat, following)[0] >= tiff.filehandle.size
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    found = sum(math.prod(series.shape) // math.prod(series.keyframe.shape) for series in pictures)
    has_gaps = pictures[0].kind == "ome" and any(page is None for series in pictures for page in series)
    return (
        "the file is cut off: some of its slices are missing"
        if has_lost_pages or found < promised or has_gaps
        else None
    )


def _with_pixel_size(scan: Scan, tiff: Any, page: Any, downsample: float) -> Scan:
    with suppress(ArithmeticError, TypeError, ValueError):  # A damaged resolution is no reason to refuse the pixels.
        height, width, is_millimetres = pixel_size(tiff, page)
        if page.tags.valueof("Orientation", 1) in (5, 6, 7, 8) and not scan.slide:
            height, width = width, height
        return scan.with_pixel_size(height * downsample, width * downsample, is_millimetres=is_millimetres)
    return scan


def read_tiff(file: File, level: int | None) -> Scan:
    """A whole-slide image is left open, and read a tile at a time."""
    with ExitStack() as opened:
        # A file is read alone, though its description may name others.
        stream = opened.enter_context(file.open_whole())
        tiff = tifffile.TiffFile(stream, name="image", _multifile=False, is_mmstack=False, is_ndtiff=False)
        _check_pages(tiff)
        full = _pictures(tiff)
        pictures = [_at_level(series, level) for series in full]
        page, (height, width) = pictures[0].keyframe, _size(pictures[0])
        for series in pictures:
            check_page(series.keyframe)
        frames, downsample = sum(map(_frame_count, pictures)), _size(full[0])[1] / width
        if frames == 1 and height * width > _largest_picture(full[0], level):
            from oddspot.images.readers.slide import read_slide

            scan = read_slide(full[0].levels, full[0].levels.index(pictures[0]), opened.pop_all())
        else:
            is_colour = page.photometric == tifffile.PHOTOMETRIC.PALETTE or _colour_axis(pictures[0]) == "C"
            reserve(height, width, frames, 3 if is_colour else page.samplesperpixel, page.dtype)
            scan = from_arrays([frame for series in pictures for frame in _frames(series)])
            scan = replace(scan, problem=_problem(tiff, pictures))
        return _with_pixel_size(scan, tiff, full[0].keyframe, downsample)
