"""The cue for a place that is plain where the references are busy, or the reverse: a missing label, an extra edge.

It asks how much detail there is and not where each line lies, so it still works on things that sit loosely.
"""

from collections.abc import Mapping

from torch import Tensor

from oddspot.scoring.appearance import TEXTURE_SCALE, WHITE
from oddspot.scoring.deviation import Compared, edge_play, map_and_score, mean_and_variance
from oddspot.scoring.filters import box_mean

# As a log: the amount of detail may differ by this much however steady the references are.
LEAST_TEXTURE = 0.1
# A change of focus or contrast may scale all detail by this share.
MOST_SOFTENING = 0.3
# Less light brings more noise, which may add this much detail to every plain place.
MOST_GRAIN = 0.6


def _without(difference: Tensor, pattern: Tensor, seen: Tensor, most: float) -> Tensor:
    """The difference, less the multiple of the pattern that explains it best. The multiple is held within `most`."""
    multiple = (difference * pattern * seen).sum() / ((pattern.square() * seen).sum() + 1)
    return difference - multiple.clamp(-most, most) * pattern


def place_texture(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A picture's `Appearance`, the references' (as `known_...`) and `allowed`, to a map and a score in deviations."""
    compared = Compared.of(inputs)
    mean, variance = mean_and_variance(compared.rows(inputs["known_texture"])[:, None] / TEXTURE_SCALE, compared.usable)
    difference = inputs["texture"].float() / TEXTURE_SCALE - mean
    difference = _without(difference, (-2 * mean).exp(), compared.seen, MOST_GRAIN)
    difference = _without(difference, mean, compared.seen, MOST_SOFTENING)
    # The amount of detail stays put when a thing moves a little, so this variance needs no spreading.
    expected = 2 * box_mean(variance, 5) + edge_play(mean) + LEAST_TEXTURE**2
    # Where more light has clipped a channel, edges lose contrast.
    now, before = (
        colour.amax(dim=1) >= WHITE
        for colour in (inputs["colour"].float()[None], compared.rows(inputs["known_colour"]))
    )
    is_clipped = now.float() * (1 - (before.float() * compared.usable[:, None, None]).amax(dim=0, keepdim=True))
    seen = compared.seen * (box_mean(is_clipped, 5) == 0).float()
    return map_and_score(box_mean(seen * difference.square() / expected, 3))
