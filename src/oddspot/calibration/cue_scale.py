"""The one rule that gives a cue its offset and gain, from its left-out scores.

A cue's score is in deviations: it is about 1 or less where nothing differs but noise and light.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddspot.calibration.join import Scale

SPREADS, PRIOR_WEIGHT = 2.0, 4
LEAST_SPREAD, SPREAD_GROWTH = 0.2, 0.15
STARTS_AT, DECIDES_AT = 0.8, 2.0
UNKNOWN = 6.0


def limit(left_out: Sequence[float]) -> float:
    logs = np.log(np.maximum(left_out or [UNKNOWN], 1))
    count, prior = len(logs), LEAST_SPREAD + SPREAD_GROWTH * logs.mean()
    variance = (count * logs.var() + PRIOR_WEIGHT * prior**2) / (count - 1 + PRIOR_WEIGHT)
    return math.exp(logs.mean() + SPREADS * math.sqrt(variance * (1 + 1 / count)))


def left_out_scale(left_out: Sequence[float], base_threshold: float) -> Scale:
    """`base_threshold` is the threshold that the cues with pinned scales give alone."""
    level = limit(left_out)
    return Scale(offset=STARTS_AT * level, gain=base_threshold / ((DECIDES_AT - STARTS_AT) * level))
