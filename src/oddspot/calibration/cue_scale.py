"""The one rule that gives a cue its offset and gain, from its left-out scores.

Every such cue scores in deviations: about 1 or less where nothing differs but noise and light. That is its physical
floor, so steady references cannot make it fire on nothing. Where references score high or unevenly, the offset rises
and the gain falls in step, so an unreliable cue fades out by itself.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddspot.calibration.join import Scale

# The spread of log scores that is assumed, and as how many references the assumption counts.
USUAL_SPREAD, PRIOR_WEIGHT = 0.25, 4
# As multiples of a cue's level: where it starts to count, and where it reaches the threshold with no help.
STARTS_AT, DECIDES_AT = 0.8, 4.0


def level(left_out: Sequence[float]) -> float:
    """The score that lies one standard deviation above a typical good image's, on a log scale."""
    logs = np.log(np.maximum(left_out, 1))
    count = len(logs)
    variance = (count * logs.var() + PRIOR_WEIGHT * USUAL_SPREAD**2) / (count - 1 + PRIOR_WEIGHT)
    return math.exp(logs.mean() + math.sqrt(variance * (1 + 1 / count)))


def left_out_scale(left_out: Sequence[float], base_threshold: float) -> Scale:
    """`base_threshold` is the threshold that the cues with pinned scales give alone."""
    usual = level(left_out)
    return Scale(offset=STARTS_AT * usual, gain=base_threshold / ((DECIDES_AT - STARTS_AT) * usual))
