"""HEIC files, as phones save their photos."""

from typing import IO

import numpy as np
import pi_heif

from oddspot.images.readers.budget import reserve
from oddspot.images.readers.raster import HUNGRY_BYTES, from_arrays
from oddspot.images.scan import Scan


def read_heif(stream: IO[bytes]) -> Scan:
    """The primary picture, which libheif turns upright. The others are previews, depth maps or the rest of a burst."""
    picture = pi_heif.open_heif(stream, convert_hdr_to_8bit=False)
    width, height = picture.size
    reserve(height, width, 1, 4, np.uint16 if "16" in picture.mode else np.uint8, decoder=HUNGRY_BYTES)
    # A copy: libheif frees its pixels with the picture, whatever array still looks at them.
    return from_arrays([np.array(picture)])
