"""Intra-class token retrieval: ReMP-AD, Algorithm 1 and equations 2 to 6. All tokens have unit length."""

import torch
from torch import Tensor

from oddspot.scoring.basics import unit

# Lower than any cosine. It stands for a bank entry that may not be used.
BARRED = -2.0


def class_token_weights(query: Tensor, references: Tensor, allowed: Tensor, peers: Tensor | None = None) -> Tensor:
    """Algorithm 1. (layers, width), (layers, references, width) and 0 or 1 for each, to (layers, references).

    With `peers`, the least similarity is looked for among those references alone, so that time stays linear.
    """
    others, usable = (references, allowed) if peers is None else (references[:, peers], allowed[peers])
    among_references = torch.where(usable > 0, references @ others.transpose(1, 2), 1.0)
    to_query = (references * query[:, None]).sum(dim=2)
    return (1 + to_query - among_references.amin(dim=2)).square()


def patch_cosines(patches: Tensor, bank: Tensor, allowed: Tensor) -> Tensor:
    """Equation 2. (layers, patches, width) and (layers, bank, width) to (layers, patches, bank)."""
    return torch.where(allowed > 0, patches @ bank.transpose(1, 2), BARRED)


def prototypes(cosines: Tensor, weights: Tensor, bank: Tensor, sparsity: float | Tensor) -> Tensor:
    """Equations 3 to 5, made unit length. A patch that keeps no weight gets the zero vector."""
    weighted = cosines * weights[:, None]
    return unit(torch.where(weighted > sparsity, weighted, 0.0) @ bank)


def nearest_distance(cosines: Tensor) -> Tensor:
    return 1 - cosines.amax(dim=2)


def memory_distance(patches: Tensor, prototypes: Tensor, cosines: Tensor, *, fall_back: bool = False) -> Tensor:
    """Equation 6. With `fall_back`, the nearest bank patch stands in for a prototype that is zero.

    That is the last patch to keep a weight, so the distance does not leap when its weight passes lambda.
    """
    nearest, to_prototype = nearest_distance(cosines), 1 - (patches * prototypes).sum(dim=2)
    if fall_back:
        to_prototype = torch.where(prototypes.square().sum(dim=2) > 0.5, to_prototype, nearest)
    return to_prototype + nearest
