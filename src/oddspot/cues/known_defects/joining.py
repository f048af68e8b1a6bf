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
FULL_WEIGHT = 3.5
# Few good examples show little of how a cue behaves on good images. With this many it has half its weight.
HALF_TRUST = 8
# Bad examples that the other cues catch by this many spreads give no reason to move the threshold.
SURELY_CAUGHT = 3.0


def learned_scale(good: np.ndarray, bad: np.ndarray, spread: float) -> Scale:
    """With one example on a side, nothing shows that the cue works, and it counts for nothing."""
    both = np.concatenate([good, bad])
    if min(len(good), len(bad)) < 2 or both.std() < TINY:
        return Scale(gain=0)
    # The share of the scores' variance that lies between the two sides.
    separation = max(0.0, np.corrcoef(both, np.arange(len(both)) >= len(good))[0, 1]) ** 2
    trust = len(good) / (len(good) + HALF_TRUST)
    offset = good.mean() + COUNTS_FROM * good.std(ddof=1)
    return Scale(offset=offset, gain=FULL_WEIGHT * separation * trust * spread / both.std())


def threshold_margin(added: np.ndarray, excess: np.ndarray, good_count: int, spread: float) -> float:
    """What to add to the threshold that the good examples give. It is never negative, so their rate still holds.

    The heads and their gains were chosen on those same good examples, so new ones score higher. The threshold
    therefore gives back part of what the heads `added` to the bad examples. `excess` is how far each of those
    was above the threshold without the heads.
    """
    need = np.clip(1 - excess.min() / (SURELY_CAUGHT * spread), 0, 1)
    return float(need * added.mean() / math.sqrt(good_count))
