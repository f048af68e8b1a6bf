"""Intra-class token retrieval: ReMP-AD, Algorithm 1 and equations 2 to 6. All tokens have unit length."""

import torch
from torch import Tensor

from oddspot.scoring.basics import unit

# Lower than any cosine. It stands for a bank entry that may not be used.
BARRED = -2.0


def class_token_weights(query: Tensor, references: Tensor, allowed: Tensor) -> Tensor:
    """Algorithm 1. (layers, width), (layers, references, width) and 0 or 1 for each, to (layers, references)."""
    among_references = torch.where(allowed > 0, references @ references.transpose(1, 2), 1.0)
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


def memory_distance(patches: Tensor, prototypes: Tensor, cosines: Tensor) -> Tensor:
    """Equation 6."""
    return 1 - (patches * prototypes).sum(dim=2) + nearest_distance(cosines)
