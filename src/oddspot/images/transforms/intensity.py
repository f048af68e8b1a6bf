"""The mapping from deep values to the display scale. It is fixed by the references, never by a query."""

from collections.abc import Sequence
from typing import Any, Self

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
    # The values that mean "no reading", and the share of pixels that lie in small holes of them.
    markers: tuple[float, ...] = ()
    small_holes: float = 0
    bands: tuple[Span, ...] = ()
    noise: float = 0

    @classmethod
    def of(cls, scan: Scan, known_markers: Sequence[float] = ()) -> Self:
        """Measured on a sample of the scan."""
        grids = depth.blanked(scan.sample_grids(), known_markers)
        values = np.concatenate([grid.ravel() for grid in grids])
        if not (readings := np.sort(values[~np.isnan(values)])).size:
            raise ImageError("no pixel of it holds a reading")
        make_up: dict[str, Any] = {}
        if scan.units in WHITES:
            # A frame has 0 in place of NaN.
            markers = [0.0] if len(readings) < len(values) else []
            readings, found = depth.without_markers(readings, grids)
            grids = depth.blanked(grids, found)
            # What is clipped at black or white has no noise.
            noise = depth.noise_of(depth.blanked(grids, readings[[0, -1]].tolist()))
            make_up = {"bands": depth.bands_of(readings), "noise": noise}
            if markers := markers + found:
                make_up |= {"markers": markers, "small_holes": depth.share_in_small_holes(grids)}
        low, bulk, high = (percentile(readings, share) for share in (0.1, 90, 99.9))
        return cls(units=scan.units, low=low, bulk=bulk, high=high, header_window=scan.header_window, **make_up)


class IntensityMap(BaseModel, frozen=True):
    """Values to grey: a straight line that takes `span` to 0 and 255, or a curve through `knots`."""

    span: Span = (0, 255)
    clip: bool = False
    knots: tuple[tuple[float, float], ...] = ()
    # The values that mean "no reading". Shrink a frame with `depth.resize_readings`, which keeps them exact.
    markers: tuple[float, ...] = ()
    # Holes narrower than this share of the picture are filled from their surroundings.
    widest_dropout: float = 0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not self.knots:
            return values if self.span == (0, 255) and not self.clip else stretch(values, self.span, clip=self.clip)
        grey = np.interp(values, *np.transpose(self.knots)).astype(np.float32)
        if (holes := depth.holes_in(values, self.markers)).any():
            return depth.mended(grey, holes, self.widest_dropout)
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
    knots = depth.knots_for(bands) if markers or len(bands) > 1 else ()
    widest_dropout = depth.widest_dropout([scan.small_holes for scan in scans])
    return IntensityMap(span=span, knots=knots, markers=markers, widest_dropout=widest_dropout)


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
        if scan.units == "display" and self._takes_pictures:
            return IntensityMap()
        return self.for_levels(Levels.of(scan, self.mappings.get(scan.units, IntensityMap()).markers))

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
