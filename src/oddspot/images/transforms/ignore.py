"""The part of every image that is not to be looked at."""

from functools import lru_cache

import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.inpainting import filled, plan_for
from oddspot.images.transforms.resize import Size, resize


class IgnoreMask:
    def __init__(self, mask: np.ndarray) -> None:
        self.mask = mask
        self.plan = lru_cache(maxsize=4)(self._plan)

    @classmethod
    def read(cls, item: Input) -> "IgnoreMask":
        """The bright part of an image is ignored."""
        name = name_of(item) or "the ignore mask"
        try:
            values = read(item).frame(0)
        except ImageError as error:
            raise UsageError(f"{name}: {error}") from error
        values = values.max(axis=2) if values.ndim == 3 else values
        mask = values > values.max() / 2
        if mask.all() or not mask.any():
            raise UsageError(f"{name} is all one shade; paint what to ignore white and the rest black")
        return cls(mask)

    def check(self, size: Size) -> None:
        if size != self.mask.shape:
            height, width = self.mask.shape
            raise ImageError(f"it is {size[1]} x {size[0]} pixels and the ignore mask is {width} x {height}")

    def _plan(self, size: Size) -> dict[str, np.ndarray]:
        return plan_for(resize(self.mask.astype(np.float32), size) > 0)

    def blanked(self, picture: np.ndarray) -> np.ndarray:
        """Every pixel that a masked one has touched is filled from around it.

        A flat fill would stand in the references as a foreign object, and real ones would then match it.
        """
        planes = filled(np.moveaxis(np.atleast_3d(picture), 2, 0), self.plan(picture.shape[:2]))
        return np.moveaxis(planes, 0, 2).reshape(picture.shape)
