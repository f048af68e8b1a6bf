"""One input in memory, a picture or a volume, and the limits on its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from oddspot.errors import ImageError

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry

MAX_PIXELS = 170_000_000
MAX_FRAMES = 20_000
MAX_VOXELS = 2_000_000_000
# Each frame costs a whole inference, however small it is.
MAX_TINY_FRAMES, TINY_FRAME_SIDE = 100, 16
# Programs write the largest float to mean "no reading".
LARGEST_READING = 1e30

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
    if frames > MAX_TINY_FRAMES and height * width < TINY_FRAME_SIDE**2:
        raise ImageError(
            f"{frames:,} frames of {width} x {height} is past the limit of {MAX_TINY_FRAMES} for frames "
            f"smaller than {TINY_FRAME_SIDE} x {TINY_FRAME_SIDE}"
        )
    if math.prod((height, width, frames)) > MAX_VOXELS:
        raise ImageError(f"{frames:,} frames of {width} x {height} is past the limit of {MAX_VOXELS:,} voxels")


class LazyFrames(Sequence[np.ndarray]):
    """Frames that are made when they are asked for, and not kept."""

    def __init__(self, count: int, make: Callable[[int], np.ndarray]) -> None:
        self._indices, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> np.ndarray:  # type: ignore[override]
        return self._make(self._indices[index])


class Origin(NamedTuple):
    """Where a DICOM slice is stored: which of the input's files, and which frame of it, both from 0."""

    file: int
    frame: int


@dataclass(frozen=True)
class Slide:
    """Where the tiles of a whole-slide image lie. Sizes and places are in pixels of the level that was read."""

    size: tuple[int, int]
    level: int
    # How many pixels of level 0 one pixel of this level spans.
    downsample: float
    # The (top, left) of each frame. Tiles at the right and bottom edges overlap their neighbours.
    corners: tuple[tuple[int, int], ...]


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
    # Why this is not the whole volume: a slice is missing or broken.
    problem: str | None = None
    # A pixel's height and width in millimetres, the same in every frame.
    spacing: tuple[float, float] | None = None
    # A pixel's height over its width. Some files give this and no spacing.
    pixel_aspect: float = 1.0
    # For DICOM, one for each stored slice: `k + time * shape[2]` of the geometry, or each frame if there is none.
    origins: Sequence[Origin] | None = None
    slide: Slide | None = None
    # This scan's share of the memory budget, which is given back when the scan is dropped.
    lease: object = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.geometry:
            self.spacing = self.geometry.pixel_spacing
        if self.spacing:
            self.pixel_aspect = self.spacing[0] / self.spacing[1]

    def __len__(self) -> int:
        return len(self.stored)

    def with_pixel_size(self, height: float, width: float, *, is_millimetres: bool) -> Self:
        """With this spacing, or only these proportions. Figures that no instrument would give are ignored."""
        if not (0 < height < math.inf and 0 < width < math.inf and 1 / 100 < height / width < 100):
            return self
        return replace(self, spacing=(height, width) if is_millimetres else None, pixel_aspect=height / width)

    def frame(self, index: int) -> np.ndarray:
        """One frame as uint8 or float32. A pixel with no reading is 0."""
        values = self.convert(self.stored[index])
        if values.dtype == np.uint8:
            return values
        if values.dtype.kind != "f":
            return values.astype(np.float32)
        return np.where(_is_reading(values), values, 0).astype(np.float32, copy=False)

    def sample_grids(self) -> list[np.ndarray]:
        """Coarse copies of frames spread over the scan, as float32. A pixel with no reading is NaN."""
        chosen = np.unique(np.linspace(0, len(self) - 1, min(16, len(self))).round().astype(int))
        grids = []
        for index in chosen:
            stored = self.stored[index]
            step = max(1, round(math.sqrt(stored.size * len(chosen) / 100_000)))
            values = self.convert(stored[::step, ::step])
            if values.dtype.kind == "f":
                values = np.where(_is_reading(values), values, np.nan)
            grids.append(values.astype(np.float32, copy=False))
        return grids

    def sample(self) -> np.ndarray:
        """Values spread evenly over the scan, few enough for quick percentiles. A pixel with no reading is 0."""
        return np.nan_to_num(np.concatenate([grid.ravel() for grid in self.sample_grids()]), copy=False)


def _is_reading(values: np.ndarray) -> np.ndarray:
    limit = np.float32(LARGEST_READING)
    return (values > -limit) & (values < limit)
