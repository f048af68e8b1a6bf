"""A camera's JPEG, decoded straight into an array. Taking the pixels out of Pillow costs twice as much as decoding."""

import io
from typing import IO

import numpy as np
from imagecodecs import jpeg8_decode
from PIL import Image

from oddspot.images.readers.budget import reserve
from oddspot.images.readers.raster import from_arrays, orientation_of, read_raster, upright
from oddspot.images.scan import Scan

END_OF_IMAGE = b"\xff\xd9"


def read_jpeg(stream: IO[bytes]) -> Scan:
    """Pillow takes print colours, further pictures, and files that may be cut off, which libjpeg fills with grey."""
    content = stream.read()
    header = Image.open(io.BytesIO(content), formats=["JPEG"])
    if header.format != "JPEG" or header.mode not in ("L", "RGB") or not content.endswith(END_OF_IMAGE):
        return read_raster(io.BytesIO(content))
    reserve(header.height, header.width, 1, len(header.mode), np.uint8)
    return from_arrays([upright(jpeg8_decode(content), orientation_of(header))])
