"""How a model's cues become one score, and that score a verdict. A model file holds every number of it."""

import math
from bisect import bisect_left

from pydantic import BaseModel

from oddspot.calibration.join import Join
from oddspot.calibration.threshold import GoodScores, images_needed


class Chosen(BaseModel, frozen=True):
    """A threshold that the user set in place of the fitted one."""

    threshold: float
    # Completes "The threshold was set ...".
    how: str = "by hand"
    fitted_then: float

    def described(self, fitted: float) -> str:
        """Says so if the fitted threshold has moved since, as the user's may then no longer suit the model."""
        then, now = f"{self.fitted_then:.3f}", f"{fitted:.3f}"
        moved = "" if then == now else f" The fitted one has since moved from {then} to {now}."
        return f"The threshold was set {self.how}, not from the references.{moved}"


class Calibration(BaseModel, frozen=True):
    """What the references' left-out scores gave."""

    # One for the whole frame, or one for each zone.
    joins: list[Join]
    false_alarms: float
    # Left-out scores in rising order, without those of odd references. Empty with one reference.
    scores: list[float]
    odd_count: int = 0
    good: GoodScores
    fitted: float
    # False when scores come from slices of the same scans, and so promise nothing.
    independent: bool
    # A good image's usual map value, and its map's peak as a multiple of its score.
    map_floor: float
    map_ratio: float

    def allowance(self, slices: int) -> float:
        """How much higher the threshold is for a volume, so that all its slices share one false-alarm rate."""
        if slices == 1:
            return 1.0
        each = 1 - (1 - self.false_alarms) ** (1 / slices)
        seen = self.scores[min(len(self.scores), math.ceil((len(self.scores) + 1) * (1 - each))) - 1 :]
        return max(self.fitted, self.good.exceeded_at(each), *seen[:1]) / self.fitted

    def p_value(self, score: float) -> float:
        """The chance that a good image scores this high. It cannot go below 1 in one more than the references."""
        count = len(self.scores) + self.odd_count
        return (1 + count - bisect_left(self.scores, score)) / (count + 1)

    def p_value_of_worst(self, score: float, count: int) -> float:
        """The chance that the worst of so many good slices scores this high.

        Past the highest left-out score, counting can go no lower, so the model of good scores takes over as it
        does in `allowance`.
        """
        each = self.p_value(score)
        if score > max(self.scores, default=0):
            deviations = (math.log(score) - self.good.log_mean) / self.good.log_spread
            each = min(each, math.erfc(deviations / math.sqrt(2)) / 2)
        return -math.expm1(count * math.log1p(-each)) if each < 1 else 1.0

    def promise(self) -> str:
        """One line on what the fitted threshold promises about false alarms."""
        count, asked = len(self.scores) + self.odd_count, f"{100 * self.false_alarms:g}%"
        if not self.independent:
            return f"The threshold is an estimate for {asked} false alarms: slices of one scan cannot promise a rate."
        if (more := images_needed(self.false_alarms, self.odd_count) - max(1, count)) <= 0:
            return f"At most {asked} false alarms are to be expected on good images like these {count}."
        bound = "one reference can promise none"
        if count > 1:
            bound = f"{count} references can promise only {math.ceil(100 * (2 + self.odd_count) / (count + 1))}%"
        return f"The threshold is an estimate for {asked} false alarms: {bound}, and {asked} needs {more} more."
