"""NumPy's `.npy` files: a picture, or a stack of them."""

import math
from typing import IO

import numpy as np
from numpy.lib import format as npy

from oddspot.images.readers.budget import reserve
from oddspot.images.readers.files import read_array
from oddspot.images.readers.raster import check_pixels, from_arrays
from oddspot.images.scan import Scan

MOST_CHANNELS = 4


def read_npy(stream: IO[bytes]) -> Scan:
    """A last axis of up to four is colour, as in an array that is passed. Any further axis in front counts slices."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    is_stack = len(shape) == 4 or (len(shape) == 3 and shape[2] > MOST_CHANNELS)
    frames, frame = (shape[0], shape[1:]) if is_stack else (1, shape)
    # This also refuses Python objects, so nothing is ever unpickled.
    check_pixels(frame, dtype)
    reserve(frame[0], frame[1], frames, math.prod(frame[2:]), dtype)
    values: np.ndarray = read_array(stream, math.prod(shape), dtype).reshape(shape, order="F" if is_fortran else "C")
    return from_arrays(list(values) if is_stack else [values])
