"""Vision-language prior fusion: ReMP-AD, equations 7 to 16."""

import math

import torch
from torch import Tensor

from oddspot.scoring.basics import cell_places, mean_of_highest, mean_of_highest_share, unit


def vision_prior(patches: Tensor, neighbour_share: float = 100 / 37**2) -> Tensor:
    """Equation 7. (batch, patches, width) to (batch, patches): how unlike the rest of its image a patch is."""
    patches = unit(patches)
    return 1 - mean_of_highest_share(patches @ patches.transpose(1, 2), neighbour_share)


def vision_mask(prior: Tensor, cut: float | None) -> Tensor:
    """Equation 8's mask. With no fixed cut, each image's is one deviation above its mean."""
    if cut is not None:
        return (prior > cut).float()
    excess = prior - prior.mean(dim=1, keepdim=True)
    return (excess > excess.square().mean(dim=1, keepdim=True).sqrt() + 1e-6).float()


def reweight(patches: Tensor, mask: Tensor, inside: float = 1.2, outside: float = 0.8) -> Tensor:
    """Equation 8's weights, and equation 9."""
    return patches * (outside + (inside - outside) * mask[..., None])


def project(patches: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The trained layers. (layers, patches, width) to the text space, at unit length."""
    return unit(patches @ weight + bias[:, None])


def language_mask(probabilities: Tensor, cut: float = 0.5) -> Tensor:
    """Equation 11, on (layers, patches) summed over layers and scaled from 0 to 1. Empty where all are equal."""
    total = probabilities.sum(dim=0)
    return (total - total.min() > cut * (total.max() - total.min())).float()


def same_region(masks: Tensor, grid: Tensor, most_patches: int) -> Tensor:
    """(layers, patches, patches): 1 where two patches lie in one 8-connected region of a mask.

    Squaring the adjacency doubles the length of the paths that it covers. That labels regions
    with no loop over data, so it runs inside a traced graph.
    """
    places = cell_places(grid)
    touching = ((places[:, None] - places[None]).abs().amax(dim=2) < 1.5).float()
    joined = touching * masks[:, :, None] * masks[:, None, :]
    for _ in range(math.ceil(math.log2(most_patches))):
        joined = (joined @ joined).clamp(max=1)
    return joined


def mix_regions(features: Tensor, regions: Tensor, region_weight: float = 0.2) -> Tensor:
    """Equations 12 and 13. Patches outside every region of two or more are left as they are."""
    mixed = region_weight * unit(regions @ features) + (1 - region_weight) * features
    return torch.where(regions.sum(dim=2, keepdim=True) > 1.5, mixed, features)


def fuse_maps(language: Tensor, memory: Tensor, language_weight: float = 0.5) -> Tensor:
    """Equation 15, before upsampling, which is linear."""
    return language_weight * language.mean(dim=0) + (1 - language_weight) * memory.mean(dim=0)


def peak(values: Tensor, patches: int) -> Tensor:
    """The mean of a map's highest few values. With one, it is the papers' maximum."""
    return mean_of_highest(values, values.new_ones(1) * patches)


def fuse_scores(language_score: Tensor, memory: Tensor, language_weight: float = 0.5, patches: int = 1) -> Tensor:
    """Equation 16."""
    return language_weight * language_score + (1 - language_weight) * peak(memory.mean(dim=0), patches)
