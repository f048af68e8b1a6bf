"""The threshold, from each reference's score when it is left out of the bank."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

# A handful of references says little about the spread of good scores, so the method's usual spread
# counts for as much as this many of them.
PRIOR_WEIGHT = 12
ODD_SPREADS = 3.2
# With one reference there is only its score when nudged, and other good images score about this much higher.
NUDGE_TO_GOOD, NUDGE_SPREAD = 1.4, 0.12
TINY = 1e-6


def odd_ones(scores: Sequence[float], usual_spread: float) -> list[int]:
    """Which references score far above the rest. It takes three to tell."""
    if len(scores) < 3:
        return []
    excess = np.array(scores) - np.median(scores)
    spread = max(usual_spread, 1.48 * float(np.median(np.abs(excess))))
    return np.flatnonzero(excess > ODD_SPREADS * spread).tolist()


def images_needed(false_alarms: float) -> int:
    return math.ceil(1 / false_alarms - 1e-9) - 1


class Calibration(BaseModel, frozen=True):
    false_alarms: float
    # Left-out scores in rising order, without those of odd references. Empty with one reference.
    scores: list[float]
    # A reference's score against the whole bank after a slight nudge. No threshold is below it.
    nudged: float
    usual_spread: float
    # False when scores come from slices of the same scans, and so promise nothing.
    independent: bool
    # A good image's usual map value, and its map's peak as a multiple of its score.
    map_floor: float
    map_ratio: float
    # A threshold that the user set in place of the fitted one.
    chosen: float | None = None

    @property
    def is_conformal(self) -> bool:
        return self.independent and len(self.scores) >= images_needed(self.false_alarms)

    @property
    def typical(self) -> float:
        """A good image's score."""
        return max(self.nudged, float(np.median(self.scores))) if self.scores else self.nudged * NUDGE_TO_GOOD

    def _estimate(self, rate: float) -> float:
        """The level that a log-normal model expects one more good image to pass at this rate."""
        deviations = -NormalDist().inv_cdf(rate)
        if not self.scores:
            return self.typical * math.exp(deviations * NUDGE_SPREAD)
        logs, count = np.log(np.maximum(self.scores, self.nudged)), len(self.scores)
        variance = (count * logs.var() + PRIOR_WEIGHT * (self.usual_spread / np.exp(logs.mean())) ** 2) / (
            count - 1 + PRIOR_WEIGHT
        )
        return math.exp(logs.mean() + deviations * math.sqrt(variance * (1 + 1 / count)))

    @property
    def threshold(self) -> float:
        """A score above it is anomalous."""
        return self.fitted if self.chosen is None else self.chosen

    @property
    def fitted(self) -> float:
        if len(self.scores) >= images_needed(self.false_alarms) and self.scores:
            rank = math.ceil((len(self.scores) + 1) * (1 - self.false_alarms) - 1e-9)
            return max(self.nudged, self.scores[rank - 1])
        return max(self._estimate(self.false_alarms), self.nudged, *self.scores)

    def allowance(self, slices: int) -> float:
        """How much higher the threshold is for a volume, so that all its slices share one false-alarm rate."""
        if slices == 1:
            return 1.0
        each = 1 - (1 - self.false_alarms) ** (1 / slices)
        seen = self.scores[min(len(self.scores), math.ceil((len(self.scores) + 1) * (1 - each))) - 1 :]
        return max(1.0, self._estimate(each) / self.fitted, *(score / self.fitted for score in seen[:1]))

    def p_value(self, score: float) -> float:
        """The chance that a good image scores this high. It cannot go below 1 in one more than the references."""
        return (1 + len(self.scores) - bisect_left(self.scores, score)) / (len(self.scores) + 1)

    def promise(self) -> str:
        count, asked = len(self.scores), f"{100 * self.false_alarms:g}%"
        if self.chosen is not None:
            return "The threshold was set by hand, so it promises no false-alarm rate."
        if self.is_conformal:
            return f"At most {asked} false alarms are to be expected on good images like these {count}."
        if not self.independent:
            return f"The threshold is an estimate for {asked} false alarms: slices of one scan cannot promise a rate."
        more = images_needed(self.false_alarms) - max(1, count)
        bound = (
            f"{count} references can promise only {1 / (count + 1):.0%}" if count else "one reference can promise none"
        )
        return f"The threshold is an estimate for {asked} false alarms: {bound}, and {asked} needs {max(1, more)} more."
