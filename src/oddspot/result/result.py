"""One input's score and verdict, and the map, mask and regions that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.transforms.masks import stretched
from oddspot.images.transforms.resize import Size, enlarge
from oddspot.result.evidence import Evidence
from oddspot.result.findings import Finding, findings_in
from oddspot.result.overview import Overview
from oddspot.result.regions import Box, Region, labelled, without_slivers

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry
    from oddspot.images.inputs import Source
    from oddspot.images.scan import Origin, Slide

Verdict = Literal["normal", "anomalous", "error"]
# The mask starts where a map is this far from a good image's floor to the peak that the threshold stands for.
MASK_LEVEL = 0.9


def checked_threshold(threshold: float) -> float:
    """As a plain float, whatever kind of number it was."""
    if not isinstance(threshold, Real) or not 0 < float(threshold) < math.inf:
        raise UsageError(f"a threshold is a number above 0, not {threshold!r}")
    return float(threshold)


@dataclass(frozen=True)
class Zone:
    """The verdict on one zone. Zones are named "1", "2" and so on, as one reads, and `box` is as a region's."""

    name: str
    box: Box
    score: float
    verdict: Verdict
    reason: str | None


@dataclass(frozen=True)
class ZoneScore:
    """A zone before its verdict. Its score is a share of the image's, and so follows when a batch moves that."""

    box: Box
    share: float
    cause: str


@dataclass(frozen=True)
class Result:
    """The score, verdict and map of one image, volume or whole slide, or of one of their slices or tiles.

    Attributes
    ----------
    path : str or None
        The file as it was given, or None for pixels in memory.
    score : float
        Higher is more anomalous. A volume's is its worst slice's. Scores compare only within one model.
    threshold : float
        A score above it is anomalous.
    p_value : float
        The chance that a good image scores as high.
    error : str or None
        Why the input could not be scored. The result then has no score or map.
    note : str or None
        What is wrong with a frame as a whole, such as "too dark", or that a slice is "empty".
    slices : tuple of Result
        A volume's results by slice, or a slide's by tile.
    box : (int, int, int, int) or None
        Where a tile lies in its slide: left, top, right and bottom, in pixels of level 0.
    spacing : (float, float) or None
        A pixel's height and width in millimetres, where the file gives them.
    pixel_aspect : float
        A pixel's height over its width.
    """

    path: str | None
    score: float = float("nan")
    threshold: float = float("nan")
    p_value: float = float("nan")
    error: str | None = None
    note: str | None = None
    slices: "tuple[Result, ...]" = field(default=(), repr=False)
    slice_index: int | None = None
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    geometry: "Geometry | None" = field(default=None, repr=False, compare=False)
    # How much a volume's length raises the threshold.
    allowance: float = field(default=1.0, repr=False)
    # What `reason` says if the score is above the threshold.
    cause: str | None = field(default=None, repr=False)
    # What `defect_type` says then.
    likely_type: str | None = field(default=None, repr=False)
    zone_scores: tuple[ZoneScore, ...] = field(default=(), repr=False)
    spacing: tuple[float, float] | None = field(default=None, repr=False)
    # What a volume lacks. It is then never normal.
    problem: str | None = field(default=None, repr=False)
    source: "Source | None" = field(default=None, repr=False, compare=False)
    pixel_aspect: float = field(default=1.0, repr=False)
    box: Box | None = field(default=None, repr=False)
    slide: "Slide | None" = field(default=None, repr=False, compare=False)
    # For DICOM: the file and frame of each stored slice.
    origins: "Sequence[Origin] | None" = field(default=None, repr=False, compare=False)

    @property
    def reason(self) -> str | None:
        """Which cue raised the alarm, in a user's words. None for a normal image."""
        return self.cause if self.verdict == "anomalous" else None

    @property
    def defect_type(self) -> str | None:
        """The type of the bad examples that it is like. None for a normal image, or one that is like none."""
        return self.likely_type if self.verdict == "anomalous" else None

    @property
    def zones(self) -> list[Zone]:
        """A verdict for each of the model's zones. A volume's are those of each zone's worst slice."""
        if self.slices:
            by_slice = (zones for one in self.slices if (zones := one.zones))
            return [max(zone, key=lambda one: one.score) for zone in zip(*by_slice, strict=True)]
        zones = []
        for number, zone in enumerate(self.zone_scores, start=1):
            is_over = (score := zone.share * self.score) > self.threshold
            verdict: Verdict = "anomalous" if is_over else "normal"
            zones.append(Zone(str(number), zone.box, score, verdict, zone.cause if is_over else None))
        return zones

    @property
    def is_anomalous(self) -> bool:
        """Also true after an error, since nothing showed the input to be good."""
        return self.error is not None or self.score > self.threshold

    @property
    def verdict(self) -> Verdict:
        """One of "normal", "anomalous" and "error"."""
        return "error" if self.error is not None else "anomalous" if self.is_anomalous else "normal"

    @property
    def kind(self) -> Literal["image", "volume", "slice", "slide", "tile"]:
        """What the result is of."""
        if self.slide or self.box:
            return "slide" if self.slide else "tile"
        return "volume" if self.slices else "image" if self.slice_index is None else "slice"

    @property
    def frames(self) -> "tuple[Result, ...]":
        """The slices of a volume, the tiles of a slide, the image itself, or nothing after an error."""
        return self.slices or ((self,) if self.evidence else ())

    def at_threshold(self, threshold: float) -> "Result":
        """The same scores under another threshold for single images."""
        threshold = checked_threshold(threshold)
        slices = tuple(one.at_threshold(threshold) for one in self.slices)
        moved = replace(self, threshold=threshold * self.allowance, slices=slices)
        return moved.lacking(self.problem) if self.problem else self if self.error else moved

    def lacking(self, problem: str) -> "Result":
        """For a volume that is not whole. What was read can show it to be anomalous, but not to be normal."""
        error = None if self.score > self.threshold else f"{problem}, so it cannot be called normal"
        return replace(self, problem=problem, note=problem, error=error)

    @property
    def shown(self) -> Evidence:
        """The evidence of an image or slice. Raises `ImageError` for anything else."""
        if self.evidence is None:
            raise ImageError(self.error or "a volume's evidence is in its slices")
        return self.evidence

    @property
    def mask_level(self) -> float:
        """The map value that the threshold stands for. It is the same for every image of a model."""
        floor = self.shown.map_floor
        return floor + MASK_LEVEL * max(self.threshold * self.shown.map_ratio - floor, 1e-6)

    def map_at(self, size: Size) -> np.ndarray:
        """One frame's map at any size. Ignored pixels are 0."""
        values = enlarge(self.shown.grid, size)
        if (ignored := self.shown.ignored) is not None:
            values[stretched(ignored, size)] = 0
        return values

    def mask_of(self, values: np.ndarray) -> np.ndarray:
        """The mask for this frame's map at any size."""
        if self.verdict != "anomalous":
            return np.zeros(values.shape, bool)
        # An anomalous verdict always has a place, even when no single pixel reaches the usual level.
        peak, floor = values.max(), self.shown.map_floor
        mask = values >= min(np.float32(self.mask_level), peak - np.float32(0.15 * max(peak - floor, 0)))
        if (ignored := self.shown.ignored) is not None and peak > 0:
            mask &= ~stretched(ignored, values.shape)
        return without_slivers(mask, values, self.shown.patch_width * values.shape[1] / self.shown.size[1])

    @cached_property
    def overview(self) -> Overview:
        """A slide's tiles put together, at most 4,096 pixels to a side."""
        if self.slide is None:
            raise ImageError(self.error or "only a whole slide has an overview")
        return Overview(self.slide, self.slices)

    @cached_property
    def map(self) -> np.ndarray:
        """Higher is more anomalous. float32 of (height, width), or (slices, height, width) for a volume.

        A slide's has the size of its `overview`.
        """
        if self.slide:
            return self.overview.painted(Result.map_at, 0)
        if self.slices:
            return np.stack([one.map_at(one.shown.size) for one in self.slices])
        return self.map_at(self.shown.size)

    @cached_property
    def mask(self) -> np.ndarray:
        """bool, in the shape of `map`. It is empty for a normal image, and never for an anomalous one."""
        if self.slide:
            return self.overview.painted(lambda tile, size: tile.mask_of(tile.map_at(size)), False)
        if self.slices:
            return np.stack([one.mask_of(values) for one, values in zip(self.slices, self.map, strict=True)])
        return self.mask_of(self.map)

    @cached_property
    def regions(self) -> list[Region]:
        """The mask's connected parts, highest peak first. A slide's are in pixels of level 0.

        A volume's are in its slices, and `findings` joins them.
        """
        if self.verdict != "anomalous" or not (self.slide or self.evidence):
            return []
        if self.slide:
            regions = list(map(self.overview.in_slide, labelled(self.mask, self.map)[1]))
        else:
            values = self.map_at(self.shown.size)
            regions = labelled(self.mask_of(values), values)[1]
        return sorted(regions, key=lambda region: -region.peak)

    @cached_property
    def findings(self) -> list[Finding]:
        """A volume's 3-D regions, highest peak first. Anything but an anomalous volume has none."""
        return findings_in(self.slices, self.geometry) if self.kind == "volume" else []

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        numbers = {name: None if self.error else getattr(self, name) for name in ("score", "threshold", "p_value")}
        return {
            "path": self.path,
            **numbers,
            "verdict": self.verdict,
            "error": self.error,
            "note": self.note,
            "reason": self.reason,
            "defect_type": self.defect_type,
            "zones": [vars(zone) for zone in self.zones],
            "kind": self.kind,
            "slice": self.slice_index,
            "box": self.box,
            "findings": [vars(finding) for finding in self.findings],
            "regions": [vars(region) for region in self.regions],
            "slices": [one.to_dict() for one in self.slices],
        }
