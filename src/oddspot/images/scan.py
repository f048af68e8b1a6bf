"""One input in memory, a picture or a volume, and the limits on its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from oddspot.errors import ImageError

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry

MAX_PIXELS = 170_000_000
MAX_FRAMES = 20_000
MAX_VOXELS = 2_000_000_000

# "display" values are ready to look at, from 0 to 255. The others wait for the model's mapping.
Units = Literal["display", "counts", "float", "hounsfield"]
Span = tuple[float, float]


def check_size(height: int, width: int, frames: int = 1) -> None:
    """Called with a header's figures, so that a refusal costs no decoding."""
    if min(height, width, frames) < 1:
        raise ImageError("the image has no pixels")
    if height * width > MAX_PIXELS:
        raise ImageError(f"{width} x {height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if frames > MAX_FRAMES:
        raise ImageError(f"{frames:,} frames is past the limit of {MAX_FRAMES:,}")
    if math.prod((height, width, frames)) > MAX_VOXELS:
        raise ImageError(f"{frames:,} frames of {width} x {height} is past the limit of {MAX_VOXELS:,} voxels")


@dataclass
class Scan:
    """Frames are (height, width) or (height, width, 3), upright as a person sees them."""

    stored: Sequence[np.ndarray] | np.ndarray
    units: Units
    # Stored values to `units`. It runs a frame at a time, so a volume stays in its narrow type.
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray
    header_window: Span | None = None
    geometry: "Geometry | None" = None
    frame_paths: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.stored)

    def frame(self, index: int) -> np.ndarray:
        values = self.convert(self.stored[index])
        if values.dtype == np.uint8:
            return values
        return np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)

    def sample(self) -> np.ndarray:
        """Values spread evenly over the scan, few enough for quick percentiles."""
        chosen = np.unique(np.linspace(0, len(self) - 1, 16).round().astype(int))
        step = max(1, round(math.sqrt(self.stored[0].size * len(chosen) / 100_000)))
        values = np.concatenate([self.convert(self.stored[i][::step, ::step]).ravel() for i in chosen])
        return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
