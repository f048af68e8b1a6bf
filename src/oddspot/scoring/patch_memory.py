"""The default method's comparison of an image with the reference views that are most like it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import cell_places, unit

LAYOUT_SIDE = 4
# More than the range of a cosine.
PENALTY = 4
# Cosines that are this close are equal.
TIE = 1e-6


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


def _closest(likeness: Tensor, group: Tensor, count: int, fading: int) -> tuple[Tensor, Tensor]:
    ranked, order = barred(likeness, group).sort(descending=True)
    chosen = order[: count + fading]
    if not fading:
        return chosen, group[chosen]
    # Where there are too few views to leave one out, none fades.
    padded = F.pad(ranked, (0, count + fading), value=-PENALTY)
    last_whole, first_left_out = padded[count - 1], padded[count + fading]
    shares = (ranked[: count + fading] - first_left_out + TIE) / (last_whole - first_left_out + TIE)
    return chosen, group[chosen] * shares.clamp(max=1)


def closest_views(
    query: Tensor, layouts: Tensor, groups: Sequence[Tensor], count: int, fading: int = 0
) -> tuple[Tensor, Tensor]:
    """Indices of `count + fading` views from each group of zeros and ones, and how far each is usable, from 0 to 1.

    The first `count` are wholly usable, and the rest less so as they near the first view that is left out. With a
    sharp cut, rounding would decide between two views that are equally close, and a score would differ between PCs.
    Views that only make up the number get 0.
    """
    likeness = (layouts @ query[:, None])[:, 0]
    chosen, usable = zip(*(_closest(likeness, group, count, fading) for group in groups), strict=True)
    return torch.cat(chosen), torch.cat(usable)


def _means_of_best(cosines: Tensor, usable: Tensor, counts: Sequence[int]) -> list[Tensor]:
    """(views, patches) to each patch's mean over its best views, for each count. A half usable view counts as half."""
    ranked, order = cosines.transpose(0, 1).sort(dim=1, descending=True)
    shares = usable[order]
    before = shares.cumsum(dim=1) - shares
    taken = [torch.minimum(shares, (count - before).clamp(min=0)) for count in counts]
    return [(ranked * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=TIE) for weights in taken]


def unfamiliar(best: Tensor, usable: Tensor, agreeing_views: int, clearly_better: float) -> Tensor:
    """(views, patches) best cosines to (patches,): how far each patch is from anything in the references."""
    closest, agreed = _means_of_best(best, usable, [1, agreeing_views])
    return torch.minimum(1 - agreed, clearly_better * (1 - closest).clamp(min=0))


def missing(found: Tensor, view_grids: Tensor, usable: Tensor, grid: Tensor) -> Tensor:
    """(patches,): how far the image is from holding, anywhere, what every view has at this place.

    `found` is (views, view patches): each reference patch's best cosine in the image.
    """
    places = cell_places(grid) + 0.5
    shares = places / (places[-1] + 0.5)
    # A centre that falls on the border of two cells takes the first, however it was rounded.
    cells = (shares[None] * view_grids[:, None].float() - 1e-3).floor().long()
    there = found.gather(1, cells[..., 0] * view_grids[:, 1:] + cells[..., 1])
    return 1 - _means_of_best(there, usable, [1])[0]


def strangeness(embedding: Tensor, embeddings: Tensor, allowed: Tensor) -> Tensor:
    """How far the image as a whole is from the nearest view."""
    return 1 - barred((embeddings @ embedding[:, None])[:, 0], allowed).max()


def nearest_patches(cosines: Tensor, best: Tensor, usable: Tensor) -> Tensor:
    """(patches,): each patch's closest reference patch, counted through all the views in order.

    `cosines` is (views, view patches, patches). The view is chosen first, which is far less work than one search.
    """
    view = barred(best, usable.ceil()[:, None]).argmax(dim=0)
    in_that_view = cosines.gather(0, view.expand_as(cosines[:1]))[0]
    return view * cosines.shape[1] + in_that_view.argmax(dim=0)
