"""The cue for a place that is plain where the references are busy, or the reverse: a missing label, an extra edge.

It asks how much detail there is and not where each line lies, so it still works on things that sit loosely.
"""

from collections.abc import Mapping

from torch import Tensor

from oddspot.scoring.appearance import TEXTURE_SCALE
from oddspot.scoring.deviation import Compared, edge_play, map_and_score, mean_and_variance
from oddspot.scoring.filters import box_mean

# As a log: the amount of detail may differ by this much however steady the references are.
LEAST_TEXTURE = 0.1
# A change of focus or contrast may scale all detail by this share.
MOST_SOFTENING = 0.3


def place_texture(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A picture's `Appearance`, the references' (as `known_...`) and `allowed`, to a map and a score in deviations."""
    compared = Compared.of(inputs)
    mean, variance = mean_and_variance(compared.rows(inputs["known_texture"])[:, None] / TEXTURE_SCALE, compared.usable)
    difference, shown = inputs["texture"].float() / TEXTURE_SCALE - mean, mean * compared.seen
    softening = ((difference * shown).sum() / (shown.square().sum() + 1)).clamp(-MOST_SOFTENING, MOST_SOFTENING)
    # The amount of detail stays put when a thing moves a little, so this variance needs no spreading.
    expected = 2 * box_mean(variance, 5) + edge_play(mean) + LEAST_TEXTURE**2
    return map_and_score(box_mean(compared.seen * (difference - softening * mean).square() / expected, 3))
