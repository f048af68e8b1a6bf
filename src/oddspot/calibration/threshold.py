"""The threshold, from each reference's score when it is left out of the bank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

# A handful of references says little about the spread of good scores, so the method's usual spread
# counts for as much as this many of them.
PRIOR_WEIGHT = 12
# Scores are positive, so low ones cannot spread far: the usual spread is at most this share of a typical score.
WIDEST_SPREAD = 0.35
# Good scores have heavier tails than a log-normal. A logistic of this scale is close to Student's t with 6 degrees.
TAIL_SCALE = 2 / 3
# Scores fall as the bank grows, about as its size to the minus this power.
BANK_POWER = 0.1
# Among four references, one that scores this many spreads above the rest is odd. The worst of more good ones lies
# further out, so the limit grows by this share for each factor of e in their number.
ODD_SPREADS, ODD_GROWTH = 3.2, 0.25
# With one reference there is only its score when nudged, and other good images score about this much higher.
NUDGE_TO_GOOD, NUDGE_SPREAD = 1.4, 0.12
TINY = 1e-6


def _prior_spread(typical: float, usual_spread: float) -> float:
    return min(usual_spread, WIDEST_SPREAD * typical)


def odd_ones(scores: Sequence[float], usual_spread: float) -> list[int]:
    """Which references score far above the rest. It takes three to tell."""
    if len(scores) < 3:
        return []
    typical = float(np.median(scores))
    excess = np.array(scores) - typical
    spread = max(_prior_spread(typical, usual_spread), 1.48 * float(np.median(np.abs(excess))))
    limit = ODD_SPREADS * (1 + ODD_GROWTH * math.log(max(1, len(scores) / 4)))
    return np.flatnonzero(excess > limit * spread).tolist()


def images_needed(false_alarms: float, odd: int = 0) -> int:
    """The fewest good images that keep this rate whatever their distribution, without the worst one deciding alone.

    Odd references may be good all the same, so they count as false alarms.
    """
    return math.ceil(max(2, 1 + odd) / false_alarms - 1e-9) - 1


class GoodScores(BaseModel, frozen=True):
    """A log-normal model of the score of one more good image."""

    typical: float
    log_mean: float
    log_spread: float

    def level(self, deviations: float) -> float:
        """The score that lies this many standard deviations above the mean, on a log scale."""
        return math.exp(self.log_mean + deviations * self.log_spread)

    def exceeded_at(self, rate: float) -> float:
        """The level that this share of good images pass."""
        return self.level(-NormalDist().inv_cdf(rate))


@dataclass(frozen=True)
class ThresholdRule:
    """Turns the left-out scores of the references that are not odd into a threshold."""

    false_alarms: float
    # A reference's score against the whole bank after a slight nudge. No threshold is below it.
    nudged: float
    usual_spread: float
    # How many references were odd.
    odd: int = 0

    def good_scores(self, scores: Sequence[float]) -> GoodScores:
        """What to expect of the next good image."""
        if not len(scores):
            typical = self.nudged * NUDGE_TO_GOOD
            return GoodScores(typical=typical, log_mean=math.log(typical), log_spread=NUDGE_SPREAD)
        logs, count = np.log(np.maximum(scores, self.nudged)), len(scores)
        centre = math.exp(logs.mean())
        prior = _prior_spread(centre, self.usual_spread) / centre
        variance = (count * logs.var() + PRIOR_WEIGHT * prior**2) / (count - 1 + PRIOR_WEIGHT)
        return GoodScores(
            typical=max(self.nudged, float(np.median(scores))),
            # Each left-out score met a bank with one reference fewer than a new image will.
            log_mean=logs.mean() + BANK_POWER * math.log(max(1, count - 1) / count),
            log_spread=math.sqrt(variance * (1 + 1 / count)),
        )

    def threshold(self, scores: Sequence[float]) -> float:
        """Conformal where there are enough scores, and else an estimate from all of them."""
        rate, good, rising = self.false_alarms, self.good_scores(scores), sorted(map(float, scores))
        if not rising:
            return max(self.nudged, good.exceeded_at(rate))
        if (count := len(rising) + self.odd) >= images_needed(rate, self.odd):
            return max(self.nudged, rising[math.ceil((count + 1) * (1 - rate) - 1e-9) - 1])
        # Staying at or above the second worst score is what lets a promise name a bound.
        return max(good.level(TAIL_SCALE * math.log(1 / rate - 1)), self.nudged, *rising[:-1])
