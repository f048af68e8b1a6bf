"""Notices a lamp that dims, a lens that loses focus and scores that creep up, before the false alarms begin."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from oddspot.images.transforms.resize import as_bytes, as_rgb
from oddspot.model.model import Model
from oddspot.result import Result

# The recent parts are compared with the references. Few references say little where good parts vary much, so the
# run's first parts are a second witness.
RECENT_PARTS, FIRST_PARTS, MOST_REFERENCES = 40, 200, 200
# The share of values at each end that is left out of an average, so that a few odd parts move nothing.
TRIMMED = 0.15
# A shift counts when it is this many standard errors, and also large enough to matter.
STANDARD_ERRORS = 5.0
LEAST_BRIGHTNESS_SHIFT, LEAST_SHARPNESS_SHIFT = math.log(1.12), math.log(1.15)
# For scores: this share of the way from the usual score to the threshold.
LEAST_SCORE_SHIFT = 0.5
# A warning ends only below this share of its limit, so that it does not flicker.
CALM = 0.7


class Light(NamedTuple):
    """A picture's measures, as logarithms."""

    average: float
    # Of the brightest tenth. Where dark and light products share a line, it varies less than the average does.
    highlights: float
    # Fine detail over coarse detail, which light and pixel noise hardly move.
    sharpness: float


def light_of(picture: np.ndarray) -> Light:
    """Of 8-bit pixels."""
    grey = cv2.cvtColor(np.ascontiguousarray(as_rgb(picture)), cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine = cv2.GaussianBlur(grey, (3, 3), 0)
    coarse = cv2.pyrDown(cv2.pyrDown(fine))
    fine_detail, coarse_detail = (float(cv2.Laplacian(one, cv2.CV_32F).std()) + 0.01 for one in (fine, coarse))
    brightest = np.sort(coarse, axis=None)[-math.ceil(coarse.size / 10) :]
    return Light(math.log(grey.mean() + 1), math.log(brightest.mean() + 1), math.log(fine_detail / coarse_detail))


class Sample(NamedTuple):
    """Some parts' values, in short."""

    size: int
    average: float
    # The standard deviation that gives the trimmed average's standard error, after Tukey and McLaughlin.
    spread: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        """Of one value or more."""
        ordered, cut = np.sort(values), int(TRIMMED * len(values))
        kept = ordered[cut : len(values) - cut]
        spread = ordered.clip(kept[0], kept[-1]).std() * len(values) / len(kept)
        return cls(len(values), float(kept.mean()), float(spread))


class Gauge:
    """One quantity's recent level, against the references' and the first parts'."""

    def __init__(self, references: Sequence[float]) -> None:
        self._references = Sample.of(references) if len(references) else None
        self._recent: deque[float] = deque(maxlen=RECENT_PARTS)
        self._first: list[float] = []
        self._has_moved = False

    def least_shift(self, usual: float, shift: float) -> float:
        """How far from the usual level the recent one must be to matter."""
        raise NotImplementedError

    def add(self, value: float) -> tuple[float, float, str] | None:
        """If the recent level has moved: that level, the usual one, and whose that is."""
        if len(self._recent) == RECENT_PARTS and len(self._first) < FIRST_PARTS and not self._has_moved:
            self._first.append(self._recent[0])
        self._recent.append(value)
        if len(self._recent) < RECENT_PARTS:
            return None
        recent = Sample.of(self._recent)
        first = Sample.of(self._first) if len(self._first) >= RECENT_PARTS else None
        # Halfway through a change the recent parts are of two kinds, which is no sign that good parts vary.
        spread = (first or recent).spread
        for usual, whose in ((self._references, "the references"), (first, "this run's first parts")):
            if usual is None:
                continue
            error = max(spread, usual.spread) * math.sqrt(1 / usual.size + 1 / recent.size)
            shift = recent.average - usual.average
            limit = max(self.least_shift(usual.average, shift), STANDARD_ERRORS * error)
            if abs(shift) > limit * (CALM if self._has_moved else 1):
                self._has_moved = True
                return recent.average, usual.average, whose
        self._has_moved = False
        return None


class RatioGauge(Gauge):
    """For a logarithm, which may move either way."""

    def __init__(self, references: Sequence[float], least: float) -> None:
        super().__init__(references)
        self._least = least

    def least_shift(self, usual: float, shift: float) -> float:
        return self._least


class ScoreGauge(Gauge):
    """For scores, which matter only as they near the threshold."""

    def __init__(self, references: Sequence[float], threshold: float) -> None:
        super().__init__(references)
        self._threshold = threshold

    def least_shift(self, usual: float, shift: float) -> float:
        return LEAST_SCORE_SHIFT * (self._threshold - usual) if shift > 0 else math.inf


def _reference_pictures(model: Model) -> Iterator[np.ndarray]:
    """As a result shows its picture."""
    images = [one for one in model.references if len(one.frames) == 1]
    for reference in images[:: math.ceil(len(images) / MOST_REFERENCES) or 1]:
        picture = model.intensity.for_levels(reference.levels)(reference.frames[0])
        yield as_bytes(model.ignore.blanked(picture) if model.ignore else picture)


class Drift:
    """Says when the last 40 parts' brightness, sharpness or scores have moved away from the references'.

    Only good parts' scores count. Brightness and sharpness are taken from rejects too, since after a sudden change
    there may be no good part left to measure. Volumes are passed over.

    Parameters
    ----------
    model : Model
        `Detector.model`.

    Attributes
    ----------
    warnings : dict
        A sentence for each of "the brightness", "the sharpness" and "the good parts' score" that has moved.

    Examples
    --------
    >>> drift = Drift(detector.model)
    >>> for result in detector.predict_many(frames):
    ...     drift.add(result)
    ...     print(*drift.warnings.values())
    """

    def __init__(self, model: Model) -> None:
        measured = [light_of(picture) for picture in _reference_pictures(model)]
        self._average = RatioGauge([one.average for one in measured], LEAST_BRIGHTNESS_SHIFT)
        self._highlights = RatioGauge([one.highlights for one in measured], LEAST_BRIGHTNESS_SHIFT)
        self._sharpness = RatioGauge([one.sharpness for one in measured], LEAST_SHARPNESS_SHIFT)
        self._scores = ScoreGauge(model.calibration.scores, model.threshold)
        self.warnings: dict[str, str] = {}

    def add(self, result: Result) -> None:
        """Takes the next part."""
        if result.evidence is None:
            return
        light = light_of(result.shown.picture)
        average, highlights = self._average.add(light.average), self._highlights.add(light.highlights)
        sharpness = self._sharpness.add(light.sharpness)
        for name, moved in (("the brightness", average or highlights), ("the sharpness", sharpness)):
            if moved:
                change = math.expm1(moved[0] - moved[1])
                way = "above" if change > 0 else "below"
                self.warnings.setdefault(name, f"{name} is {abs(change):.0%} {way} that of {moved[2]}")
            else:
                self.warnings.pop(name, None)
        if result.verdict == "normal":
            name = "the good parts' score"
            if moved := self._scores.add(result.score):
                said = f"{name} has risen to {moved[0]:.3g} from {moved[1]:.3g} for {moved[2]}"
                self.warnings.setdefault(name, f"{said}; the threshold is {result.threshold:.3g}")
            else:
                self.warnings.pop(name, None)
