"""Whole-slide images, read a tile at a time, without the blank glass."""

import math
import threading
import weakref
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.readers.failures import cause_of
from oddspot.images.readers.raster import as_frame, units_of
from oddspot.images.readers.tiff_pixels import check_page, colours_of, with_three_colours
from oddspot.images.scan import LazyFrames, Scan, Slide

TILE = 1024
# Scoring keeps a small picture of each tile. The second limit bounds the search for them.
MOST_TILES, MOST_TILES_WITH_GLASS = 5_000, 100_000
# Glass is looked for at the coarsest level where a tile still spans this many pixels.
SMALLEST_GLIMPSE = 32
# Glass is flat, pale and nearly colourless. Scanners leave black what they did not scan.
GLASS_DARKEST, GLASS_TINT, GLASS_RIPPLE, UNSCANNED = 190, 15, 12, 8
LEAST_TISSUE = 0.002
CACHE_BYTES = 2**25


def _segment(pages: list[Any], lock: threading.Lock, number: int, index: int) -> np.ndarray | None:
    """One stored tile or strip of one page, if the scanner wrote it."""
    page, keyframe, handle = pages[number], pages[number].keyframe, pages[number].parent.filehandle
    if not (length := page.databytecounts[index]):
        return None
    if page.dataoffsets[index] + length > handle.size:
        raise ImageError("cannot be read: the file is cut off")
    with lock:
        handle.seek(page.dataoffsets[index])
        content = handle.read(length)
    decoded, *_ = keyframe.decode(content, index, jpegtables=page.jpegtables, jpegheader=keyframe.jpegheader)
    return decoded[0]


class _Level:
    """Any rectangle of one level, from the stored tiles or strips that it touches."""

    def __init__(self, series: Any, lock: threading.Lock) -> None:
        self.keyframe, self._pages = series.keyframe, list(series)
        self.size = (self.keyframe.imagelength, self.keyframe.imagewidth)
        self._step = (self.keyframe.tilelength or self.keyframe.rowsperstrip, self.keyframe.tilewidth or self.size[1])
        self._grid = [math.ceil(side / step) for side, step in zip(self.size, self._step, strict=True)]
        self.segment_bytes = math.prod(self.keyframe.chunks) * self.keyframe.dtype.itemsize
        # A bound method in the cache would make a cycle, and keep the file open until the collector runs.
        self._segment = lru_cache(max(1, CACHE_BYTES // self.segment_bytes))(partial(_segment, self._pages, lock))

    def region(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """A picture of that part. A stored tile that the scanner left out is black."""
        planes, samples = self.keyframe.shaped[0], self.keyframe.shaped[-1]
        values = np.zeros((height, width, len(self._pages), planes, samples), self.keyframe.dtype)
        rows = range(top // self._step[0], (top + height - 1) // self._step[0] + 1)
        columns = range(left // self._step[1], (left + width - 1) // self._step[1] + 1)
        for page, plane, row, column in product(range(len(self._pages)), range(planes), rows, columns):
            if (segment := self._segment(page, (plane * self._grid[0] + row) * self._grid[1] + column)) is not None:
                y, x = row * self._step[0] - top, column * self._step[1] - left
                part = segment[max(0, -y) : height - y, max(0, -x) : width - x]
                values[max(0, y) :, max(0, x) :, page, plane][: part.shape[0], : part.shape[1]] = part
        values = values.reshape(height, width, -1)
        return as_frame(with_three_colours(values) if len(self._pages) > 1 else colours_of(values, self.keyframe))


def _is_blank(picture: np.ndarray) -> bool:
    step = max(1, min(picture.shape[:2]) // (4 * SMALLEST_GLIMPSE))
    pixels = np.atleast_3d(picture)[::step, ::step]
    if picture.dtype != np.uint8:
        return bool(pixels.min() == pixels.max())
    pixels = pixels.reshape(-1, pixels.shape[2]).T.astype(np.int16, order="C")
    is_scanned = pixels.max(axis=0) > UNSCANNED
    if is_scanned.mean() < LEAST_TISSUE:
        return True
    pixels = pixels[:, is_scanned]
    glass = np.median(pixels[:, ::7], axis=1).astype(np.int16)
    # Only what is darker than the glass counts: some scanners pad with white.
    tissue = ((glass[:, None] - pixels).max(axis=0) > GLASS_RIPPLE) & (pixels.min(axis=0) < 255 - 2 * GLASS_RIPPLE)
    return bool(glass.min() >= GLASS_DARKEST and np.ptp(glass) <= GLASS_TINT and tissue.mean() < LEAST_TISSUE)


def _too_many(levels: list[Any], tiles: int) -> ImageError:
    advice = f"choose a coarser level, up to {len(levels) - 1}" if len(levels) > 1 else "save it as a pyramid"
    return ImageError(f"this level of the slide is past the limit of {tiles:,} tiles; {advice}")


def read_slide(levels: list[Any], number: int, opened: ExitStack) -> Scan:
    """`levels` are tifffile's, and `opened` is closed when the scan is dropped."""
    lock = threading.Lock()
    level = _Level(levels[number], lock)
    close = weakref.finalize(level, opened.close)
    height, width = (min(TILE, side) for side in level.size)
    try:
        corners = _tissue(levels, level, lock, height, width)
    except Exception:
        close()
        raise

    def tile(index: int) -> np.ndarray:
        try:
            return level.region(*corners[index], height, width)
        except Exception as error:
            raise ImageError(cause_of(error)) from error

    slide = Slide(level.size, number, levels[0].keyframe.imagewidth / level.size[1], corners)
    return Scan(LazyFrames(len(corners), tile), units_of(tile(0).dtype), slide=slide)


def _tissue(
    levels: list[Any], level: _Level, lock: threading.Lock, height: int, width: int
) -> tuple[tuple[int, int], ...]:
    """The corners of the tiles that are not blank."""
    if math.prod(level.size) > MOST_TILES_WITH_GLASS * height * width:
        raise _too_many(levels, MOST_TILES_WITH_GLASS)
    coarsest = [
        one for one in levels if one.keyframe.imagewidth * width >= min(width, SMALLEST_GLIMPSE) * level.size[1]
    ]
    check_page(coarsest[-1].keyframe)
    overview = _Level(coarsest[-1], lock)
    if max(level.segment_bytes, overview.segment_bytes) > 8 * CACHE_BYTES:
        raise ImageError("its stored tiles are too large to read one at a time")
    down, across = (small / full for small, full in zip(overview.size, level.size, strict=True))
    tops, lefts = (
        [min(start, side - tile) for start in range(0, side, tile)]
        for side, tile in zip(level.size, (height, width), strict=True)
    )
    corners = []
    for top, left in product(tops, lefts):
        glimpse = overview.region(int(top * down), int(left * across), max(1, int(height * down)), int(width * across))
        if not _is_blank(glimpse):
            corners.append((top, left))
        if len(corners) > MOST_TILES:
            raise _too_many(levels, MOST_TILES)
    if not corners:
        raise ImageError("the slide holds nothing but blank glass")
    return tuple(corners)
