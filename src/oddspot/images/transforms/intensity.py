"""The mapping from deep values to the display scale. It is fixed by the references, never by a query."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from oddspot.errors import ImageError
from oddspot.images.scan import Scan, Span, Units
from oddspot.images.transforms.windows import stretch

WHITES = {"counts": (255, 1023, 4095, 16383, 65535), "float": (1, 255, 1023, 4095, 16383, 65535)}
# For a query in units that no reference had.
USUAL_SPANS: dict[Units, list[Span]] = {"counts": [(0, 65535)], "float": [(0, 1), (0, 255)]}
AIR_TO_BONE = (-1024.0, 1024.0)
TOO_NARROW = 1 / 16
TOO_BRIGHT, TOO_DARK = 2 * 255, 1 / 8


class Levels(BaseModel, frozen=True):
    """What the mapping needs to know of one scan."""

    units: Units
    low: float = 0
    bulk: float = 0
    high: float = 0
    header_window: Span | None = None

    @classmethod
    def of(cls, scan: Scan) -> Self:
        low, bulk, high = np.percentile(scan.sample(), [0.1, 90, 99.9])
        return cls(units=scan.units, low=low, bulk=bulk, high=high, header_window=scan.header_window)


class IntensityMap(BaseModel, frozen=True):
    span: Span = (0, 255)
    clip: bool = False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values if self.span == (0, 255) and not self.clip else stretch(values, self.span, clip=self.clip)

    def grey(self, value: float) -> float:
        return 255 * (value - self.span[0]) / (self.span[1] - self.span[0])


def _ct_mapping(scans: Sequence[Levels]) -> IntensityMap:
    windows = [scan.header_window for scan in scans if scan.header_window]
    return IntensityMap(span=sorted(windows)[len(windows) // 2] if windows else AIR_TO_BONE, clip=True)


def _deep_mapping(scans: Sequence[Levels]) -> IntensityMap:
    low, high = min(scan.low for scan in scans), max(scan.high for scan in scans)
    # Some slack, as sharpening and resampling overshoot a float image's range.
    white = next((white for white in WHITES[scans[0].units] if high <= 1.05 * white), None)
    if white and low >= -0.05 * white and (high == low or high - low >= TOO_NARROW * white):
        return IntensityMap(span=(0, white))
    margin = (high - low) / 8 or 1
    return IntensityMap(span=(low - margin, high + margin))


class Intensity(BaseModel, frozen=True):
    mappings: dict[Units, IntensityMap]
    usual_high: float

    @classmethod
    def fit(cls, references: Sequence[Levels]) -> Self:
        mappings = {}
        for units in sorted({scan.units for scan in references}):
            scans = [scan for scan in references if scan.units == units]
            choose = {"display": lambda _: IntensityMap(), "hounsfield": _ct_mapping}.get(units, _deep_mapping)
            mappings[units] = choose(scans)
        highs = [min(mappings[scan.units].grey(scan.high), 255) for scan in references]
        return cls(mappings=mappings, usual_high=float(np.median(highs)))

    def for_scan(self, scan: Scan) -> IntensityMap:
        return IntensityMap() if scan.units == "display" and self._takes_pictures else self.for_levels(Levels.of(scan))

    @property
    def _takes_pictures(self) -> bool:
        return "display" in self.mappings

    def for_levels(self, levels: Levels) -> IntensityMap:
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
