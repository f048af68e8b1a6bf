"""The one way in which pictures shrink and maps grow."""

from typing import Any

import cv2
import numpy as np
from PIL import Image

from oddspot.runtime.workers import cores, map_in_order

Size = tuple[int, int]
STRIP_PIXELS = 400_000


def _resampled(values: np.ndarray, size: Size) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize(size[::-1], Image.Resampling.BILINEAR))


def resize(values: np.ndarray, size: Size) -> np.ndarray:
    """Antialiased bilinear resampling of uint8 or float32 values to (height, width)."""
    if values.shape[:2] == size:
        return values
    if values.ndim == 3 and values.dtype != np.uint8:
        return np.dstack([resize(values[..., channel], size) for channel in range(values.shape[2])])
    if (count := min(len(values), values.shape[0] * values.shape[1] // STRIP_PIXELS)) > 1 and size[1] < values.shape[1]:
        # Pillow narrows the rows first, each by itself. So strips give the same result, on every core.
        strips = np.array_split(values, count)
        values = np.concatenate(
            [*map_in_order(lambda strip: _resampled(strip, (len(strip), size[1])), strips, cores())]
        )
    return _resampled(values, size)


def enlarge(grid: np.ndarray, size: Size) -> np.ndarray:
    """A map at another size, cell centres on cell centres, so that it lines up out to the corners."""
    return cv2.resize(grid, size[::-1], interpolation=cv2.INTER_LINEAR)


def grid_for(size: tuple[Any, Any], cells: int) -> Size:
    """About `cells` square cells in the image's own proportions.

    The sides are numbers or, in an export, tensors of float64, which must stay tensors.
    """
    sides: list[Any] = [np.float64(side) if isinstance(side, int | np.integer) else side for side in size]
    scale = (cells / (sides[0] * sides[1])) ** 0.5
    rows, columns = ((side * scale + 0.5).clip(1, cells) for side in sides)
    return (int(rows), int(columns)) if isinstance(rows, float) else (rows.long(), columns.long())


def as_rgb(values: np.ndarray) -> np.ndarray:
    """A grey picture with three equal channels, and a colour one as it is."""
    return values if values.ndim == 3 else np.repeat(values[..., None], 3, axis=2)


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Values on the display scale, for showing."""
    return values if values.dtype == np.uint8 else values.clip(0, 255).round().astype(np.uint8)
