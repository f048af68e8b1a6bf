"""Small operations that several ideas share."""

import torch
from torch import Tensor
from torch.nn import functional as F


def unit(vectors: Tensor) -> Tensor:
    """Unit length along the last axis. A zero vector stays zero, with a finite gradient."""
    return vectors / vectors.square().sum(dim=-1, keepdim=True).clamp(min=1e-12).sqrt()


def ranks(values: Tensor) -> Tensor:
    """0, 1, 2 and so on along the last axis."""
    return torch.arange(values.shape[-1], device=values.device).float()


def mean_of_highest(values: Tensor, count: Tensor) -> Tensor:
    """Along the last axis. `count` may be fractional, and is held between 1 and the axis's length."""
    weights = (count.clamp(min=1) - ranks(values)).clamp(0, 1)
    return (values.sort(dim=-1, descending=True).values * weights).sum(dim=-1) / weights.sum(dim=-1)


def mean_of_highest_share(values: Tensor, share: float) -> Tensor:
    """Along the last axis. Its length is counted as a tensor, so that a trace does not fix it."""
    return mean_of_highest(values, share * (ranks(values)[-1] + 1))


def cell_count(grid: Tensor) -> Tensor:
    """How many cells a grid has, as a tensor, so that a trace does not fix it."""
    return torch.ones_like(grid).sum()


def cell_places(grid: Tensor) -> Tensor:
    """(rows * columns, 2): the row and column of each cell of a (rows, columns) tensor."""
    rows, columns = ranks(grid.transpose(0, 1))[:, None], ranks(grid)[None]
    return torch.stack([rows.expand_as(grid), columns.expand_as(grid)], dim=2).flatten(0, 1)


def local_mean(tokens: Tensor, grid: Tensor, side: int) -> Tensor:
    """Each of (layers, patches, width) tokens averaged with its neighbours in a square of odd `side`."""
    if side == 1:
        return tokens
    maps = tokens.transpose(1, 2).reshape(tokens.shape[0], -1, grid.shape[0], grid.shape[1])
    return F.avg_pool2d(maps, side, 1, side // 2, count_include_pad=False).flatten(2).transpose(1, 2)


def blurred(grid: Tensor, sigma: float) -> Tensor:
    """A (rows, columns) map under a Gaussian, weighted anew at the borders."""
    for _ in range(2):
        weights = (-((ranks(grid)[:, None] - ranks(grid)) / sigma).square() / 2).exp()
        grid = (grid @ (weights / weights.sum(dim=0))).transpose(0, 1)
    return grid


def abnormal_lead(features: Tensor, text: Tensor) -> Tensor:
    """The cosine with the abnormal text, less that with the normal. `text` is (2, width), normal first."""
    return (unit(features) * (text[1] - text[0])).sum(dim=-1)


def abnormal_probability(features: Tensor, text: Tensor, scale: float) -> Tensor:
    """ReMP-AD equations 1, 10 and 14."""
    return torch.sigmoid(scale * abnormal_lead(features, text))
