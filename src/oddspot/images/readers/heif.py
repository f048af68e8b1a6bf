"""HEIC files, as phones save their photos."""

import re
from typing import IO

import numpy as np
import pi_heif

from oddspot.errors import ImageError
from oddspot.images.readers.budget import reserve
from oddspot.images.readers.raster import HUNGRY_BYTES, from_arrays
from oddspot.images.scan import Scan

# The entry for an item, in its two versions, as far as the item's type and, after its name, its MIME type.
ITEM_ENTRY = re.compile(rb"\0\0..infe(?:\x02.{7}|\x03.{9})(?:mime[^\0]*\0([^\0]*)|(....))", re.DOTALL)


def _check_items(content: bytes) -> None:
    """pi-heif 1.4 ends the process with a segmentation fault if one of these types is not UTF-8."""
    if not all(b"".join(types).isascii() for types in ITEM_ENTRY.findall(content)):
        raise ImageError("cannot be read: its header is damaged")


def read_heif(stream: IO[bytes]) -> Scan:
    """The primary picture, which libheif turns upright. The others are previews, depth maps or the rest of a burst."""
    _check_items(content := stream.read())
    picture = pi_heif.open_heif(content, convert_hdr_to_8bit=False)
    width, height = picture.size
    reserve(height, width, 1, 4, np.uint16 if "16" in picture.mode else np.uint8, decoder=HUNGRY_BYTES)
    # A copy: libheif frees its pixels with the picture, whatever array still looks at them.
    return from_arrays([np.array(picture)])
