"""PNG files, read once and decoded once, by the decoder that suits their kind."""

import io
import struct
from collections.abc import Iterator
from typing import IO

import cv2
import numpy as np
from imagecodecs import spng_decode
from kornia_rs.io import decode_image_png_u8
from PIL import Image

from oddspot.errors import ImageError
from oddspot.images.readers.budget import reserve
from oddspot.images.readers.raster import from_arrays, orientation_of, read_raster, upright
from oddspot.images.scan import Scan
from oddspot.runtime.workers import in_worker

SIGNATURE_BYTES = 8
GREY, RGB, GREY_ALPHA, RGBA = 0, 2, 4, 6
CHANNELS = {GREY: 1, RGB: 3, GREY_ALPHA: 4, RGBA: 4}
KORNIA_MODES = {GREY: "mono", RGB: "rgb", RGBA: "rgba"}
MAY_HOLD_ORIENTATION = {b"eXIf", b"tEXt", b"zTXt", b"iTXt"}


def _chunks(content: bytes) -> Iterator[tuple[bytes, slice]]:
    """Each chunk's name and place, but for those that hold the pixels."""
    start = SIGNATURE_BYTES
    while start + 12 <= len(content):
        length, name = struct.unpack_from(">I4s", content, start)
        if name == b"IEND":
            return
        if name != b"IDAT":
            yield name, slice(start, start + length + 12)
        start += length + 12


def _orientation(content: bytes, chunks: list[tuple[bytes, slice]]) -> int:
    """Pillow would decode the picture to reach the chunks behind it, so it is shown them on a single pixel."""
    if not (notes := b"".join(content[place] for name, place in chunks if name in MAY_HOLD_ORIENTATION)):
        return 1
    Image.new("L", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    pixel, header_end = buffer.getvalue(), SIGNATURE_BYTES + 25
    return orientation_of(Image.open(io.BytesIO(pixel[:header_end] + notes + pixel[header_end:]), formats=["PNG"]))


def _decode_plain(content: bytes, size: tuple[int, int], colours: int) -> np.ndarray:
    """Kornia's decoder is twice as fast as spng, but holds the interpreter, so it would stall the other workers."""
    # Not imagecodecs' libpng, which never frees its output when a file is damaged.
    return spng_decode(content) if in_worker() else decode_image_png_u8(content, size, KORNIA_MODES[colours])


def _decode_deep_colour(content: bytes) -> np.ndarray:
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ImageError("cannot be read: its pixels are damaged or cut off")
    return cv2.cvtColor(values, cv2.COLOR_BGR2RGB if values.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, dst=values)


def read_png(stream: IO[bytes]) -> Scan:
    """Pillow drops the low byte of 16-bit colour, and takes a third longer than spng over a camera's frame."""
    content = stream.read()
    chunks = list(_chunks(content))
    names = [name for name, _ in chunks]
    if names[:1] != [b"IHDR"] or names.count(b"IHDR") > 1:
        raise ImageError("cannot be read: its header is damaged")
    width, height, bits, colours = struct.unpack_from(">IIBB", content, SIGNATURE_BYTES + 8)
    is_plain = bits == 8 and colours in (GREY, RGB, RGBA) and b"tRNS" not in names
    is_deep_colour = bits == 16 and colours in (RGB, GREY_ALPHA, RGBA)
    if b"acTL" in names or not (is_plain or is_deep_colour):
        return read_raster(io.BytesIO(content))
    reserve(height, width, 1, CHANNELS[colours], np.uint8 if is_plain else np.uint16)
    values = _decode_plain(content, (height, width), colours) if is_plain else _decode_deep_colour(content)
    return from_arrays([upright(values, _orientation(content, chunks))])
