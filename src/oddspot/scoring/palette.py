"""Cues that need no registration: the overall hue, and how much of the picture each colour covers.

An area is the share of the picture that lies beyond some level, along some direction from the mean colour. Between two
distinct colours a level can move far without changing the area, so areas count like things and ignore the light.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oddspot.scoring.deviation import everywhere, mean_and_variance
from oddspot.scoring.filters import resampled
from oddspot.scoring.place_colour import LEAST_HUE, MOST_TINT, shade_and_hue

SIDE, MID_GREY = 96, 110
HUES = 6
# Each level is this many times the last, so that one step is what a change of light can do.
# They are logs of brightness.
LEVELS, FIRST_LEVEL, LEVEL_STEP = 14, 0.15, 1.2
# Areas are compared as logs, after adding this share of the picture, which is about one patch.
LEAST_AREA = 0.002
# Areas that differ by this much, as a log, are the same.
LEAST_CHANGE = 0.03
# An area that is less sure than this, as a log, is no count of anything.
MOST_DOUBT = 0.12
# A level parts items from their background only if less than this share of the picture lies near it.
MOST_BETWEEN = 0.01


def _directions() -> Tensor:
    """(directions, 3) in shade and hue: lighter, darker, and around the circle of hues, which span less than shades."""
    angles = [2 * math.pi * index / HUES for index in range(HUES)]
    return torch.tensor([[1, 0, 0], [-1, 0, 0], *([0, 2 * math.cos(angle), 2 * math.sin(angle)] for angle in angles)])


class Palette(nn.Module):
    """`picture` (height, width, 3) to one row of these cues' state: its mean `hue`, and `area` (directions, levels)."""

    directions: Tensor
    levels: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("directions", _directions())
        self.register_buffer("levels", FIRST_LEVEL * LEVEL_STEP ** torch.arange(LEVELS))

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        side = torch.arange(SIDE, device=self.levels.device).float()
        colour = resampled(inputs["picture"].permute(2, 0, 1), side, side, 0.35).reshape(3, SIDE, SIDE).clamp(min=0)
        mean = colour.mean(dim=(1, 2), keepdim=True) + 4
        even = shade_and_hue(colour * MID_GREY / mean).flatten(1)
        reach = self.directions @ (even - even.mean(dim=1, keepdim=True))
        # A soft edge keeps an area from jumping when a flat colour lies right at a level.
        beyond = ((reach[:, None] / self.levels[:, None] - 1) / (LEVEL_STEP - 1) + 0.5).clamp(0, 1)
        hue = shade_and_hue(mean * MID_GREY / mean.mean()).flatten()[1:]
        return {"hue": hue, "area": (beyond.mean(dim=2) + LEAST_AREA).log()}


def overall_colour(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A Palette, the references' `known_hue` and `allowed`, to how far the mean hue lies beyond a change of light."""
    mean, variance = mean_and_variance(inputs["known_hue"], inputs["allowed"])
    beyond_light = ((inputs["hue"] - mean).abs() - MOST_TINT / 2).clamp(min=0)
    return everywhere((beyond_light.square() / (variance.sum() + LEAST_HUE**2)).sum().sqrt(), inputs["grid"])


def colour_amounts(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A Palette, the references' `known_area` and `allowed`, to the largest change in any colour's area."""
    mean, variance = mean_and_variance(inputs["known_area"], inputs["allowed"])
    area = inputs["area"]
    # Each level is held against the references' next, which allows for the light.
    more, less = area[:, 2:] - mean[:, 1:-1], mean[:, 1:-1] - area[:, :-2]
    # Where the area changes from level to level it measures contrast, as in a texture, and counts nothing.
    slope = mean[:, :-2] - mean[:, 2:]
    expected = (variance[:, :-2] + variance[:, 1:-1] + variance[:, 2:]) / 3 + (slope / 2).square() + LEAST_CHANGE**2
    # A shade that the references hardly hold is a glint or a shadow, and is left to the tokens. A new hue counts.
    is_hue = (torch.arange(2 + HUES, device=area.device) >= 2).float()[:, None]
    is_held = (mean[:, 2:] > math.log(3 * LEAST_AREA)).float()
    is_apart = (mean[:, :-2].exp() - mean[:, 2:].exp() < MOST_BETWEEN).float()
    counts = torch.maximum(is_hue, is_held * is_apart) * (expected < MOST_DOUBT**2).float()
    return everywhere((counts * torch.maximum(more, less).clamp(min=0) / expected.sqrt()).max(), inputs["grid"])
