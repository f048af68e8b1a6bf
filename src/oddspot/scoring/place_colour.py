"""The cue for the wrong colour or shade in a place: each cell against the references' mean and variance there."""

from collections.abc import Mapping

import torch
from torch import Tensor

from oddspot.scoring.appearance import CELLS, DARK, WHITE
from oddspot.scoring.deviation import Compared, edge_play, map_and_score, mean_and_variance, tolerance
from oddspot.scoring.filters import box_mean, smoothed

# Ordinary changes of light, as logs: of one channel against the others, and of shading across the frame.
MOST_TINT, MOST_SHADING = 0.12, 0.2
# Differences that mean nothing however steady the references are, as logs. Shadows change shade, and hardly hue.
LEAST_SHADE, LEAST_HUE = 0.06, 0.025
# A part that may lie any way is lit from a different side each time.
LEAST_SHADE_ANY_WAY = 0.25


def _light(colour: Tensor, references: Tensor, seen: Tensor) -> Tensor:
    """(references, 3, 1, 1): the gains that bring each reference into the picture's light."""
    colour, references, seen = colour[None, :, ::2, ::2], references[..., ::2, ::2], seen[::2, ::2]
    # A clipped value says nothing about the light.
    trust = usable = (seen + 0.001) * (torch.maximum(colour, references).amax(dim=1, keepdim=True) < WHITE).float()
    for _ in range(2):
        gains = ((trust * colour).sum((2, 3), keepdim=True) + 1) / ((trust * references).sum((2, 3), keepdim=True) + 1)
        misfit = ((colour - gains * references) / (colour + DARK)).square().sum(dim=1, keepdim=True)
        trust = usable / (1 + misfit / 0.02)
    level = gains.log().mean(dim=1, keepdim=True)
    return (level.clamp(-0.7, 0.7) + (gains.log() - level).clamp(-MOST_TINT, MOST_TINT)).exp()


def shade_and_hue(colour: Tensor) -> Tensor:
    """Along the third axis from the end, red, green and blue to log brightness and two log ratios of colour."""
    red, green, blue = (colour + DARK).log().unbind(-3)
    return torch.stack([(red + green + blue) / 3, (red - green) / 2, (red + green) / 4 - blue / 2], dim=-3)


def _shading(difference: Tensor, seen: Tensor) -> Tensor:
    """The part of a (rows, columns) difference in shade that is slow and slight enough to be the light's doing."""
    trust = seen / (1 + (difference / 0.1).square()).square()
    return (smoothed(trust * difference, 2 * CELLS) / (smoothed(trust, 2 * CELLS) + 0.01)).clamp(
        -MOST_SHADING, MOST_SHADING
    )


def place_colour(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A picture's `Appearance`, the references' (as `known_...`) and `allowed`, to a map and a score in deviations."""
    compared, colour = Compared.of(inputs), inputs["colour"].float()
    references = compared.rows(inputs["known_colour"])
    relit = (references * _light(colour, references, compared.seen)).clamp(max=255)
    # A clipped reference may have been any amount brighter.
    relit = torch.maximum(relit, colour * (references >= WHITE).float())
    mean, variance = mean_and_variance(shade_and_hue(relit), compared.usable)
    difference = shade_and_hue(colour) - mean
    difference = torch.cat([difference[:1] - _shading(difference[0], compared.seen), difference[1:]])
    shade = LEAST_SHADE + (LEAST_SHADE_ANY_WAY - LEAST_SHADE) * inputs["any_way"].reshape(1)
    least = torch.cat([shade, torch.full((2,), LEAST_HUE, device=colour.device)])[:, None, None].square()
    # A few references give a poor variance for one cell, so its neighbours lend theirs.
    expected = tolerance(box_mean(variance, 5), least + box_mean(edge_play(mean), 3))
    return map_and_score(box_mean((difference.square() / expected).sum(dim=0, keepdim=True) * compared.seen, 3))
