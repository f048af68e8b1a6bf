"""The part of every image that is not to be looked at."""

from functools import lru_cache

import numpy as np

from oddspot.errors import UsageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.transforms.inpainting import filled, plan_for
from oddspot.images.transforms.masks import check_fits, read_mask
from oddspot.images.transforms.resize import Size, resize

NAME = "the ignore mask"


class IgnoreMask:
    """`mask` is true where nothing counts."""

    def __init__(self, mask: np.ndarray) -> None:
        self.mask = mask
        self.plan = lru_cache(maxsize=4)(self._plan)

    @classmethod
    def read(cls, item: Input) -> "IgnoreMask":
        """The bright part of an image is ignored."""
        mask = read_mask(item, NAME)
        if mask.all() or not mask.any():
            raise UsageError(f"{name_of(item) or NAME} is all one shade; paint what to ignore white and the rest black")
        return cls(mask)

    def check(self, size: Size) -> None:
        """Raises `ImageError` if the mask cannot be stretched to this size."""
        check_fits(self.mask, size, NAME)

    def _plan(self, size: Size) -> dict[str, np.ndarray]:
        return plan_for(resize(self.mask.astype(np.float32), size) > 0)

    def visible(self, size: Size) -> np.ndarray:
        """1 for each pixel that no masked one has touched, and else 0."""
        return self.plan(size)["keep"]

    def blanked(self, picture: np.ndarray) -> np.ndarray:
        """Every pixel that a masked one has touched is filled from around it.

        A flat fill would stand in the references as a foreign object, and real ones would then match it.
        """
        planes = filled(np.moveaxis(np.atleast_3d(picture), 2, 0), self.plan(picture.shape[:2]))
        return np.moveaxis(planes, 0, 2).reshape(picture.shape)
