"""How much a learned cue adds to the score, and how far the threshold moves, from both sides' left-out scores.

`spread` is a good image's standard deviation by the other cues, as their threshold implies it.
"""

import math

import numpy as np

from oddspot.calibration.join import Scale
from oddspot.cues.known_defects.examples import TINY

# A cue counts from this many standard deviations above the good examples' mean. Most good images then gain
# nothing, and a kind of defect that the cue does not know is ranked among them as before.
COUNTS_FROM = 1.0
# A cue that parts the two sides perfectly adds this many spreads for each standard deviation of its own.
FULL_WEIGHT = 7.0
# Few examples show little of how a cue behaves on their side. This many on either side halve its weight.
HALF_TRUST = 8
# Bad examples that the other cues catch by this many spreads give no reason to move the threshold.
SURELY_CAUGHT = 3.0
# Whatever the other cues catch by this many spreads is still caught, however far the threshold rises.
STILL_CAUGHT = 1.0


def trust(count: int) -> float:
    """From 0 to 1: how well this many examples stand for all of their side."""
    return count / (count + HALF_TRUST)


def learned_scale(good: np.ndarray, bad: np.ndarray, spread: float) -> Scale:
    """A cue weighs by the share of its left-out scores' variance that lies between the two sides."""
    # A lone example cannot be left out, so nothing shows that the cue works.
    if min(len(good), len(bad)) < 2 or good.std() < TINY:
        return Scale(gain=0)
    both = np.concatenate([good, bad])
    separation = max(0.0, np.corrcoef(both, np.arange(len(both)) >= len(good))[0, 1]) ** 2
    weight = FULL_WEIGHT * separation * trust(len(good)) * trust(len(bad))
    return Scale(offset=good.mean() + COUNTS_FROM * good.std(ddof=1), gain=weight * spread / both.std())


def threshold_margin(added: np.ndarray, excess: np.ndarray, good_count: int, spread: float) -> float:
    """What to add to the threshold that the good examples give. It is never negative, so their rate still holds.

    The heads and their gains were chosen on those same good examples, so new ones score higher. The threshold
    therefore gives back part of what the heads `added` to the bad examples. `excess` is how far each of those
    was above the threshold without the heads.
    """
    need = np.clip(1 - excess.min() / (SURELY_CAUGHT * spread), 0, 1)
    return float(need * added.mean() / math.sqrt(good_count))


def guard(first_threshold: float, threshold: float, spread: float) -> Scale:
    """More of the other cues' score, which makes up for the threshold's rise, for defects that no head knows."""
    gain = max(0.0, (threshold - first_threshold) / (STILL_CAUGHT * spread) - 1)
    return Scale(offset=first_threshold, gain=gain, is_reason=False)
