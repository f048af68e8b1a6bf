"""The cue for fine lines that differ in a steady place, such as a changed digit."""

from collections.abc import Mapping

import torch
from torch import Tensor

from oddspot.scoring.appearance import DETAIL_SCALE, LEAST_DETAIL
from oddspot.scoring.basics import ranks
from oddspot.scoring.deviation import Compared, map_and_score, mean_and_variance, tolerance
from oddspot.scoring.filters import box_mean, resampled

# Focus and a fraction of a pixel's shift change an edge by about this share of itself.
FOCUS_PLAY = 0.25


def place_detail(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A picture's `Appearance`, the references' (as `known_...`) and `allowed`, to a map and a score in deviations."""
    compared = Compared.of(inputs)
    mean, variance = mean_and_variance(compared.rows(inputs["known_detail"]), compared.usable)
    planes = torch.stack([(inputs["detail"].float() - mean).square(), variance, (FOCUS_PLAY * mean).square()])
    cells = resampled(planes, ranks(compared.seen.transpose(0, 1)), ranks(compared.seen), 0.7)
    near = torch.maximum(cells[1:], box_mean(cells[1:], 3))
    expected = tolerance(near[:1], near[1:] + (DETAIL_SCALE * LEAST_DETAIL) ** 2)
    return map_and_score(compared.seen * cells[:1] / expected)
