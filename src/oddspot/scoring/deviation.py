"""How the cues that compare place with place turn a difference into deviations, and those into a map and a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.appearance import CELLS
from oddspot.scoring.filters import smoothed
from oddspot.scoring.patch_memory import closest_views

COMPARED = 8
# An edge may lie this many cells off.
PLAY = 0.4
# How fast the tolerance grows where references really differ.
UNSTEADY_GROWTH = 3


def weighted_mean(stack: Tensor, weights: Tensor) -> Tensor:
    """Along the first axis."""
    return (weights[None] @ stack.flatten(1)).reshape_as(stack[0])


def mean_and_variance(stack: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """Of the rows where `usable` is 1. The variance is the one to expect of a new row, which is wider for few rows."""
    count = usable.sum().clamp(min=1)
    mean = weighted_mean(stack, usable / count)
    return mean, weighted_mean((stack - mean).square(), usable * (count + 1) / (count * (count - 1).clamp(min=1)))


@dataclass(frozen=True)
class Compared:
    """The allowed references that look most like the picture. Their number is fixed, and so is the time."""

    chosen: Tensor
    # 0 for those that only make up the number.
    usable: Tensor
    # 1 for each cell that the picture and most of these references show.
    seen: Tensor

    @classmethod
    def of(cls, inputs: Mapping[str, Tensor]) -> Self:
        """From a picture's `Appearance`, the references' and `allowed`."""
        chosen, usable = closest_views(inputs["thumbnail"], inputs["known_thumbnail"], [inputs["allowed"]], COMPARED)
        showing = weighted_mean(
            inputs["known_seen"].index_select(0, chosen).float(), usable / usable.sum().clamp(min=1)
        )
        return cls(chosen, usable, inputs["seen"].float() * (showing > 0.7).float())

    def rows(self, state: Tensor) -> Tensor:
        """The chosen references' part of an array that has a row for each reference."""
        return state.index_select(0, self.chosen).float()


def edge_play(planes: Tensor) -> Tensor:
    """The variance that a slight slip of registration would cause in (planes, rows, columns)."""
    padded = F.pad(planes[None], (1, 1, 1, 1), mode="replicate")[0]
    down, across = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1], padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    return (PLAY / 2) ** 2 * (down.square() + across.square())


def tolerance(variance: Tensor, least: Tensor) -> Tensor:
    """The squared difference to expect, from the references' variance and the `least` that noise and light cause.

    Where references differ by more than that, something moves or varies, and a few of them cannot show how far or in
    which plane. So the tolerance there grows faster than the variance, spreads to the neighbourhood, and is shared by
    all planes. Otherwise one loose wire would set the limit for the whole part.
    """
    ratio = (variance / least).mean(dim=0, keepdim=True)
    return (least + variance) * (1 + UNSTEADY_GROWTH * smoothed((ratio - 0.5).clamp(min=0), 2))


def map_and_score(squares: Tensor) -> tuple[Tensor, Tensor]:
    """From (1, rows, columns) squared deviations of cells: the worst in each patch, and the worst of all."""
    deviations = squares.clamp(min=0).sqrt()
    return F.max_pool2d(deviations[None], CELLS)[0, 0], deviations.max()


def everywhere(score: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """For a cue that speaks of the whole picture: its one score in every patch. `grid` is zeros."""
    return grid + score, score
