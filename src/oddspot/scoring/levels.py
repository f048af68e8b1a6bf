"""The default method sees a picture at its working size and, for some presets, again at half of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import blurred


@dataclass(frozen=True)
class Level:
    """One size's tensors, out of those of all sizes. The half size's names start with `half_`."""

    tensors: Mapping[str, Tensor]
    shrink: int

    def name(self, plain: str) -> str:
        """What a tensor of this level is called."""
        return plain if self.shrink == 1 else f"half_{plain}"

    def __getitem__(self, plain: str) -> Tensor:
        return self.tensors[self.name(plain)]

    def thinned(self, name: str) -> Tensor:
        """A mask that lies on the finest grid, with a value for each of this level's patches."""
        return self.tensors[name][:: self.shrink, :: self.shrink].flatten()

    @property
    def grid(self) -> Tensor:
        """Zeros of (rows, columns). In a traced graph a size must come as a tensor's shape."""
        return self.tensors["grid"][:: self.shrink, :: self.shrink]


def levels_of(tensors: Mapping[str, Tensor], count: int) -> list[Level]:
    """Finest first."""
    return [Level(tensors, 2**index) for index in range(count)]


def mean_over_levels(
    measure: Callable[[Level], tuple[Tensor, Tensor]], tensors: Mapping[str, Tensor], count: int, blur: float
) -> tuple[Tensor, Tensor]:
    """A map on the finest grid and a score, from `measure`'s value for each patch and score at each level."""
    maps, scores = [], []
    for level in levels_of(tensors, count):
        values, score = measure(level)
        sharp = values.reshape_as(level.grid)
        # The sharp half keeps small defects in place, and the soft half fills in wide ones.
        mixed = (sharp + blurred(sharp, blur)) / 2
        maps.append(F.interpolate(mixed[None, None], size=tensors["grid"].shape, mode="bilinear")[0, 0])
        scores.append(score)
    return torch.stack(maps).mean(dim=0), torch.stack(scores).mean()
