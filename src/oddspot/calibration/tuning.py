"""The trade between bad parts passed and good parts rejected, measured on labelled parts."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from oddspot.calibration.threshold import TINY
from oddspot.errors import UsageError
from oddspot.support.words import counted

# For intervals of 95%.
DEVIATIONS = 1.96


@dataclass(frozen=True)
class Wanted:
    """A share of bad parts to catch, or of good parts that may be rejected."""

    rate: float
    is_catch: bool

    @classmethod
    def of(cls, catch: float | None, false_alarms: float | None) -> "Wanted | None":
        """Whichever was given, if either was."""
        if catch is not None and false_alarms is not None:
            raise UsageError("one threshold gives one rate: ask for --catch or for --false-alarms")
        if (rate := false_alarms if catch is None else catch) is None:
            return None
        if not 0 < rate < 1:
            raise UsageError(f"a rate is a share between 0 and 1, such as 0.95 or 0.02, not {rate}")
        return cls(rate, catch is not None)

    def __str__(self) -> str:
        return f"a catch rate of {100 * self.rate:g}%" if self.is_catch else f"{100 * self.rate:g}% false alarms"


@dataclass(frozen=True)
class Rate:
    """So many parts out of so many."""

    count: int
    total: int

    @property
    def share(self) -> float:
        """From 0 to 1."""
        return self.count / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the share on the line."""
        pull = DEVIATIONS**2 / self.total
        reach = DEVIATIONS * math.sqrt((self.share * (1 - self.share) + pull / 4) / self.total)
        middle = self.share + pull / 2
        return max(0.0, (middle - reach) / (1 + pull)), min(1.0, (middle + reach) / (1 + pull))


@dataclass(frozen=True)
class OperatingPoint:
    """Both kinds of error at one threshold."""

    threshold: float
    bad_passed: Rate
    good_rejected: Rate


@dataclass(frozen=True)
class Tuning:
    """The scores of labelled parts, in rising order, and what follows from them."""

    good: np.ndarray
    bad: np.ndarray
    # The model's threshold before, and the one that was set, if a rate was asked for.
    before: float
    after: float | None = None
    # Says that there are too few parts for the rate that was asked, and how many it takes.
    too_few: str | None = None
    # Inputs that were left out because the model has learned them, which flatters their scores.
    already_learned: list[str] = field(default_factory=list)

    def at(self, threshold: float) -> OperatingPoint:
        """The errors that this threshold makes on these parts."""
        passed = Rate(int((self.bad <= threshold).sum()), len(self.bad))
        return OperatingPoint(threshold, passed, Rate(int((self.good > threshold).sum()), len(self.good)))

    def _gaps(self) -> np.ndarray:
        """A threshold below all scores, one half way between each two, and one above all."""
        scores = np.unique(np.concatenate([self.good, self.bad]).clip(min=TINY))
        return np.concatenate([[0.95 * scores[0]], (scores[:-1] + scores[1:]) / 2, [1.05 * scores[-1]]])

    def curve(self) -> list[OperatingPoint]:
        """The thresholds that no other beats on both counts, lowest first."""
        points = [self.at(float(threshold)) for threshold in self._gaps()]
        return [
            point
            for before, point, after in zip([None, *points], points, [*points[1:], None], strict=False)
            if not (before and before.good_rejected == point.good_rejected)
            and not (after and after.bad_passed == point.bad_passed)
        ]

    @property
    def basis(self) -> str:
        """Such as "on 40 good and 12 bad parts"."""
        return f"on {len(self.good):,} good and {counted(len(self.bad), 'bad part')}"

    def aiming_at(self, wanted: Wanted) -> "Tuning":
        """With the threshold that is expected to give the rate or, with too few parts, that errs on none of them."""
        scores, gaps = self.bad if wanted.is_catch else self.good, self._gaps()
        # A new part is as likely to take any rank among these, so allowing k errors gives a rate of (k + 1) / (n + 1).
        errors = 1 - wanted.rate if wanted.is_catch else wanted.rate
        allowed, too_few = math.floor((len(scores) + 1) * errors + 1e-9) - 1, None
        if allowed < 0:
            parts = counted(len(scores), "bad part" if wanted.is_catch else "good part")
            needed = math.ceil(1 / errors - 1e-9) - 1
            too_few = f"With {parts} there are too few to tell {wanted}: that takes at least {needed:,}."
        allowed = min(max(0, allowed), len(scores) - 1)
        after = gaps[gaps < max(scores[allowed], TINY)][-1] if wanted.is_catch else gaps[gaps > scores[-1 - allowed]][0]
        return replace(self, after=float(after), too_few=too_few)
