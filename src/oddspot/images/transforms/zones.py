"""The areas of a part that are inspected, each on its own."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from oddspot.errors import UsageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.masks import check_fits, read_mask
from oddspot.images.transforms.motion import onto_box
from oddspot.images.transforms.resize import Size

NAME = "the zones mask"
MOST_ZONES = 200
# Anything narrower is a stray touch of the brush, or the ringing of a JPEG.
LEAST_SIDE = 4


@dataclass(frozen=True)
class ZoneShape:
    """One white blob of the mask."""

    # From the blob's bounding box to the mask's frame.
    placement: np.ndarray
    # The box's height and width, as shares of the frame's.
    shares: tuple[float, float]
    # The corners of the box that are not in the blob, if there are any.
    outside: IgnoreMask | None


def _reading_order(boxes: list[list[int]]) -> list[int]:
    """Row by row, and left to right. A box is in a row if its middle lies above the bottom of the row's first."""
    rows: list[list[int]] = []
    for index in sorted(range(len(boxes)), key=lambda index: boxes[index][1]):
        _, top, _, height = boxes[index]
        if rows and top + height / 2 < boxes[rows[-1][0]][1] + boxes[rows[-1][0]][3]:
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=lambda index: boxes[index][0])]


class Zones:
    """`labels` is 0 outside every zone, and else the zone's number, counted from 1."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.shapes = [self._shape(number) for number in range(1, int(labels.max()) + 1)]

    def _shape(self, number: int) -> ZoneShape:
        is_inside = self.labels == number
        left, top, width, height = cv2.boundingRect(is_inside.view(np.uint8))
        outside = ~is_inside[top : top + height, left : left + width]
        return ZoneShape(
            onto_box((left, top, left + width, top + height), self.labels.shape),
            (height / self.labels.shape[0], width / self.labels.shape[1]),
            IgnoreMask(outside) if outside.any() else None,
        )

    @classmethod
    def read(cls, item: Input) -> Self:
        """Each white blob of an image is a zone. They are numbered as one reads."""
        _, blobs, stats, _ = cv2.connectedComponentsWithStats(read_mask(item, NAME).view(np.uint8))
        kept = 1 + np.flatnonzero(stats[1:, 2:4].min(axis=1) >= LEAST_SIDE)
        if not 0 < len(kept) <= MOST_ZONES:
            raise UsageError(
                f"{name_of(item) or NAME} shows {len(kept):,} zones; paint from 1 to {MOST_ZONES} white on black"
            )
        numbers = np.zeros(len(stats), np.uint8)
        numbers[kept[_reading_order(stats[kept, :4].tolist())]] = np.arange(1, len(kept) + 1)
        return cls(numbers.take(np.asarray(blobs, np.int32)))

    @property
    def mask(self) -> np.ndarray:
        """True inside any zone."""
        return self.labels > 0

    @property
    def smallest_share(self) -> float:
        """How much of the frame the smallest zone's box takes."""
        return min(zone.shares[0] * zone.shares[1] for zone in self.shapes)

    def check(self, size: Size) -> None:
        """Raises `ImageError` if the zones cannot be stretched to this size."""
        check_fits(self.labels, size, NAME)
