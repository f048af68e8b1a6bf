"""The default method's comparison of an image with the reference views that are most like it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oddspot.scoring.basics import cell_places, mean_of_highest, unit

LAYOUT_SIDE = 4
# More than the range of a cosine.
PENALTY = 4


def barred(cosines: Tensor, allowed: Tensor) -> Tensor:
    """Puts the cosines where `allowed` is 0 below all others. A traced graph cannot drop them, as sizes would vary."""
    return cosines - PENALTY * (1 - allowed)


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
    chosen = [barred(likeness, group).sort(descending=True).indices[:count] for group in groups]
    return torch.cat(chosen), torch.cat([group[views] for group, views in zip(groups, chosen, strict=True)])


def unfamiliar(best: Tensor, usable: Tensor, agreeing_views: int, clearly_better: float) -> Tensor:
    """(views, patches) best cosines to (patches,): how far each patch is from anything in the references."""
    agreeing = usable.sum().clamp(max=agreeing_views)
    best = barred(best, usable[:, None]).transpose(0, 1)
    return torch.minimum(1 - mean_of_highest(best, agreeing), clearly_better * (1 - best.amax(dim=1)).clamp(min=0))


def missing(found: Tensor, view_grids: Tensor, usable: Tensor, grid: Tensor) -> Tensor:
    """(patches,): how far the image is from holding, anywhere, what every view has at this place.

    `found` is (views, view patches): each reference patch's best cosine in the image.
    """
    places = cell_places(grid) + 0.5
    shares = places / (places[-1] + 0.5)
    # A centre that falls on the border of two cells takes the first, however it was rounded.
    cells = (shares[None] * view_grids[:, None].float() - 1e-3).floor().long()
    there = found.gather(1, cells[..., 0] * view_grids[:, 1:] + cells[..., 1])
    return 1 - barred(there, usable[:, None]).amax(dim=0)


def strangeness(embedding: Tensor, embeddings: Tensor, allowed: Tensor) -> Tensor:
    """How far the image as a whole is from the nearest view."""
    return 1 - barred((embeddings @ embedding[:, None])[:, 0], allowed).max()


def nearest_patches(cosines: Tensor, best: Tensor, usable: Tensor) -> Tensor:
    """(patches,): each patch's closest reference patch, counted through all the views in order.

    `cosines` is (views, view patches, patches). The view is chosen first, which is far less work than one search.
    """
    view = barred(best, usable[:, None]).argmax(dim=0)
    in_that_view = cosines.gather(0, view.expand_as(cosines[:1]))[0]
    return view * cosines.shape[1] + in_that_view.argmax(dim=0)
