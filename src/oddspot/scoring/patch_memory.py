"""The default method's comparison of an image with the reference views that are most like it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import cell_places, mean_of_highest, unit

LAYOUT_SIDE = 4
# A patch is normal when several views agree on it, so that one lucky match cannot clear it.
AGREEING_VIEWS = 3
# Unless one view matches it this many times better: a reference itself must come out normal.
CLEARLY_BETTER = 2


def layout(tokens: Tensor, rows: int, columns: int) -> Tensor:
    """(batch, patches, width) to a vector of what lies roughly where, by which views are retrieved."""
    down, across = (_bands(count, tokens) for count in (rows, columns))
    return unit(((down[:, None, :, None] * across[None, :, None, :]).flatten(2).flatten(0, 1) @ tokens).flatten(1))


def _bands(count: int, like: Tensor) -> Tensor:
    """(LAYOUT_SIDE, count): how much of each cell lies in each of the equal bands."""
    edges = torch.arange(count + 1, device=like.device) * LAYOUT_SIDE / count
    band = torch.arange(LAYOUT_SIDE, device=like.device)[:, None]
    return (torch.minimum(edges[1:], band + 1.0) - torch.maximum(edges[:-1], band + 0.0)).clamp(min=0)


def closest_views(query: Tensor, layouts: Tensor, groups: Sequence[Tensor], count: int) -> tuple[Tensor, Tensor]:
    """Indices of `count` views from each group of zeros and ones, and 0 for those that only make up the number."""
    likeness = (layouts @ query[:, None])[:, 0]
    chosen = [(likeness + 4 * group).sort(descending=True).indices[:count] for group in groups]
    return torch.cat(chosen), torch.cat([group[views] for group, views in zip(groups, chosen, strict=True)])


def unfamiliar(best: Tensor, usable: Tensor) -> Tensor:
    """(views, patches) best cosines to (patches,): how far each patch is from anything in the references."""
    agreeing = usable.sum().clamp(max=AGREEING_VIEWS)
    best = (best + 4 * (usable[:, None] - 1)).transpose(0, 1)
    return torch.minimum(1 - mean_of_highest(best, agreeing), CLEARLY_BETTER * (1 - best.amax(dim=1)).clamp(min=0))


def missing(found: Tensor, view_grids: Tensor, usable: Tensor, grid: Tensor) -> Tensor:
    """(patches,): how far the image is from holding, anywhere, what every view has at this place.

    `found` is (views, view patches): each reference patch's best cosine in the image.
    """
    places = cell_places(grid) + 0.5
    shares = places / (places[-1] + 0.5)
    cells = (shares[None] * view_grids[:, None].float() - 1e-3).floor().long()
    there = found.gather(1, cells[..., 0] * view_grids[:, 1:] + cells[..., 1])
    return 1 - (there + 4 * (usable[:, None] - 1)).amax(dim=0)


def strangeness(embedding: Tensor, embeddings: Tensor, allowed: Tensor) -> Tensor:
    """How far the image as a whole is from the nearest view."""
    return 1 - ((embeddings @ embedding[:, None])[:, 0] + 4 * (allowed - 1)).max()


def enlarged(grid: Tensor, finer: Tensor) -> Tensor:
    return F.interpolate(grid[None, None], size=finer.shape, mode="bilinear").flatten()
