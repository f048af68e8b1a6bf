"""The mapping from deep values to the display scale. It is fixed by the references, never by a query."""

import zlib
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from oddspot.errors import ImageError
from oddspot.images.scan import Scan, Span, Units
from oddspot.images.transforms import depth
from oddspot.images.transforms.windows import percentile, stretch

WHITES = {"counts": (255, 1023, 4095, 16383, 65535), "float": (1, 255, 1023, 4095, 16383, 65535)}
# For a query in units that no reference had.
USUAL_SPANS: dict[Units, list[Span]] = {"counts": [(0, 65535)], "float": [(0, 1), (0, 255)]}
AIR_TO_BONE = (-1024.0, 1024.0)
TOO_NARROW = 1 / 16
TOO_BRIGHT, TOO_DARK = 2 * 255, 1 / 8
# In grey levels, and in multiples of the noise.
FINE_NOISE, LEAST_MARGIN = 0.15, 16


class Levels(BaseModel, frozen=True):
    """What the mapping needs to know of one scan: percentiles of its readings and, of deep data, their make-up."""

    units: Units
    low: float = 0
    bulk: float = 0
    high: float = 0
    header_window: Span | None = None
    # The values that mean "no reading", and a checksum of where they lie.
    markers: tuple[float, ...] = ()
    holes: int = 0
    bands: tuple[Span, ...] = ()
    noise: float = 0

    @classmethod
    def of(cls, scan: Scan) -> Self:
        """Measured on a sample of the scan."""
        is_deep, grids = scan.units in WHITES, scan.sample_grids()
        values = np.concatenate([grid.ravel() for grid in grids])
        is_missing = np.isnan(values)
        if is_missing.all():
            raise ImageError("no pixel of it holds a reading")
        readings, markers = np.sort(values[~is_missing]), list[float]()
        if is_deep:
            readings, markers = depth.without_markers(readings)
        low, bulk, high = (percentile(readings, share) for share in (0.1, 90, 99.9))
        levels = cls(units=scan.units, low=low, bulk=bulk, high=high, header_window=scan.header_window)
        if not is_deep:
            return levels
        # A frame has 0 in place of NaN.
        make_up = {
            "markers": (*markers, *[0.0] * bool(is_missing.any())),
            "holes": zlib.crc32((is_missing | depth.holes_in(values, markers)).tobytes()),
            "bands": depth.bands_of(readings),
            "noise": depth.noise_of([np.where(depth.holes_in(grid, markers), np.nan, grid) for grid in grids]),
        }
        return levels.model_copy(update=make_up)


class IntensityMap(BaseModel, frozen=True):
    """Values to grey: a straight line that takes `span` to 0 and 255, or a curve through `knots`."""

    span: Span = (0, 255)
    clip: bool = False
    knots: tuple[tuple[float, float], ...] = ()
    # The values that mean "no reading". Shrink a frame with `depth.resize_readings`, which keeps them exact.
    markers: tuple[float, ...] = ()
    fill_dropouts: bool = False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not self.knots:
            return values if self.span == (0, 255) and not self.clip else stretch(values, self.span, clip=self.clip)
        grey = np.interp(values, *np.transpose(self.knots)).astype(np.float32)
        if (holes := depth.holes_in(values, self.markers)).any():
            return depth.mended(grey, holes, fill_dropouts=self.fill_dropouts)
        return grey

    def grey(self, value: float) -> float:
        """Where a value would lie on the grey scale if it had no ends."""
        if self.knots and self.span[0] <= value <= self.span[1]:
            return float(np.interp(value, *np.transpose(self.knots)))
        return 255 * (value - self.span[0]) / (self.span[1] - self.span[0])


def _ct_mapping(scans: Sequence[Levels]) -> IntensityMap:
    windows = [scan.header_window for scan in scans if scan.header_window]
    return IntensityMap(span=sorted(windows)[len(windows) // 2] if windows else AIR_TO_BONE, clip=True)


def _straight_mapping(scans: Sequence[Levels]) -> IntensityMap:
    low, high = min(scan.low for scan in scans), max(scan.high for scan in scans)
    # Some slack, as sharpening and resampling overshoot a float image's range.
    white = next((white for white in WHITES[scans[0].units] if high <= 1.05 * white), None)
    if white and low >= -0.05 * white and (high == low or high - low >= TOO_NARROW * white):
        return IntensityMap(span=(0, white))
    margin = (high - low) / 8 or 1
    return IntensityMap(span=(low - margin, high + margin))


def _deep_mapping(scans: Sequence[Levels]) -> IntensityMap:
    straight = _straight_mapping(scans)
    # The references of older model files have no bands.
    if not all(scan.bands for scan in scans):
        return straight
    bands, per_grey = [straight.span], (straight.span[1] - straight.span[0]) / 255
    filled = depth.joined(band for scan in scans for band in scan.bands)
    noise, width = max(scan.noise for scan in scans), sum(high - low for low, high in filled)
    # A camera's noise is about a grey level. Data far finer than that is a measurement, whose detail would be lost.
    if 0 < noise < FINE_NOISE * per_grey and width < 255 * per_grey / 2:
        bands = depth.joined(filled, max(width / 8, LEAST_MARGIN * noise))
    span, markers = (bands[0][0], bands[-1][1]), tuple(sorted({one for scan in scans for one in scan.markers}))
    # Where the references all have the same holes, a new hole is odd. Where they differ, holes are the sensor's.
    are_fixed = len(scans) > 1 and len({scan.holes for scan in scans}) == 1
    knots = depth.knots_for(bands) if markers or len(bands) > 1 else ()
    return IntensityMap(span=span, knots=knots, markers=markers, fill_dropouts=bool(markers) and not are_fixed)


class Intensity(BaseModel, frozen=True):
    """One mapping for each kind of units that the references have."""

    mappings: dict[Units, IntensityMap]
    usual_high: float

    @classmethod
    def fit(cls, references: Sequence[Levels]) -> Self:
        """From the references' levels."""
        mappings = {}
        for units in sorted({scan.units for scan in references}):
            scans = [scan for scan in references if scan.units == units]
            choose = {"display": lambda _: IntensityMap(), "hounsfield": _ct_mapping}.get(units, _deep_mapping)
            mappings[units] = choose(scans)
        highs = [min(mappings[scan.units].grey(scan.high), 255) for scan in references]
        return cls(mappings=mappings, usual_high=float(np.median(highs)))

    def for_scan(self, scan: Scan) -> IntensityMap:
        """The mapping for a query. Raises `ImageError` if its values lie in another range than the references'."""
        return IntensityMap() if scan.units == "display" and self._takes_pictures else self.for_levels(Levels.of(scan))

    @property
    def _takes_pictures(self) -> bool:
        return "display" in self.mappings

    def for_levels(self, levels: Levels) -> IntensityMap:
        """As `for_scan`, from levels that are already known."""
        if levels.units == "hounsfield":
            return self.mappings.get("hounsfield") or _ct_mapping([levels])
        if levels.units == "display" and self._takes_pictures:
            return IntensityMap()
        candidates = [self.mappings[levels.units]] if levels.units in self.mappings else [IntensityMap()]
        if levels.units != "display" and levels.units not in self.mappings:
            deep = [mapping for units, mapping in self.mappings.items() if units != "display"]
            candidates = deep + [IntensityMap(span=span) for span in USUAL_SPANS[levels.units]]
        for mapping in candidates:
            too_bright = mapping.grey(levels.bulk) > TOO_BRIGHT and not mapping.clip
            if not too_bright and mapping.grey(levels.high) >= TOO_DARK * self.usual_high:
                return mapping
        low, high = candidates[0].span
        raise ImageError(
            f"its values run from {levels.low:g} to {levels.high:g}, a different range from the references' "
            f"(black at {low:g}, white at {high:g}); check the bit depth, scaling and exposure"
        )
