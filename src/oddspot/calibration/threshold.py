"""The threshold, from each reference's score when it is left out of the bank."""

import math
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
    """The fewest good images that can promise this rate."""
    return math.ceil(1 / false_alarms - 1e-9) - 1


class GoodScores(BaseModel, frozen=True):
    """A log-normal model of the score of one more good image."""

    typical: float
    log_mean: float
    log_spread: float

    def exceeded_at(self, rate: float) -> float:
        """The level that this share of good images pass."""
        return math.exp(self.log_mean - NormalDist().inv_cdf(rate) * self.log_spread)


def good_scores(scores: Sequence[float], nudged: float, usual_spread: float) -> GoodScores:
    """`nudged` is a reference's score against the whole bank after a slight shift and turn."""
    if not scores:
        typical = nudged * NUDGE_TO_GOOD
        return GoodScores(typical=typical, log_mean=math.log(typical), log_spread=NUDGE_SPREAD)
    logs, count = np.log(np.maximum(scores, nudged)), len(scores)
    prior = PRIOR_WEIGHT * (usual_spread / np.exp(logs.mean())) ** 2
    variance = (count * logs.var() + prior) / (count - 1 + PRIOR_WEIGHT)
    typical = max(nudged, float(np.median(scores)))
    return GoodScores(typical=typical, log_mean=logs.mean(), log_spread=math.sqrt(variance * (1 + 1 / count)))


def fit_threshold(scores: Sequence[float], good: GoodScores, nudged: float, false_alarms: float) -> float:
    """Conformal where there are enough of the `scores`, which are in rising order, and else an estimate."""
    if scores and len(scores) >= images_needed(false_alarms):
        return max(nudged, scores[math.ceil((len(scores) + 1) * (1 - false_alarms) - 1e-9) - 1])
    return max(good.exceeded_at(false_alarms), nudged, *scores)
