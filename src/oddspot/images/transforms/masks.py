"""Masks that a user paints: white where something holds, and black elsewhere."""

import cv2
import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.resize import Size

# Proportions that differ by less than this are the same, but for the rounding of a resize.
SAME_SHAPE = 0.02


def read_mask(item: Input, what: str) -> np.ndarray:
    """The bright part of an image, as bool. It is empty if the image is black. `what` names a nameless one."""
    try:
        values = read(item).frame(0)
    except ImageError as error:
        raise UsageError(f"{name_of(item) or what}: {error}") from error
    values = values.max(axis=2) if values.ndim == 3 else values
    return values > max(0, values.max() / 2)


def check_fits(mask: np.ndarray, size: Size, what: str) -> None:
    """A mask is stretched to an image of another size, but not to one of other proportions."""
    height, width = mask.shape
    if abs(size[0] * width / (size[1] * height) - 1) > SAME_SHAPE:
        raise ImageError(f"it is {size[1]} x {size[0]} pixels and {what} is {width} x {height}, which is another shape")


def stretched(mask: np.ndarray, size: Size) -> np.ndarray:
    """Of bool or uint8 labels, with no new values made up at the edges."""
    return cv2.resize(mask.view(np.uint8), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(mask.dtype)
