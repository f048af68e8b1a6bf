"""Centroid consultation back: CCB/TSC, Algorithm 1 and equations 8 to 11."""

from collections.abc import Mapping

import torch
from torch import Tensor

from oddspot.scoring.basics import ranks, unit

ATTENTION_WIDTH = 64


def new_weights(width: int, centroids: int, generator: torch.Generator) -> dict[str, Tensor]:
    """The output projection starts at zero, so that an untrained module changes nothing."""

    def random(rows: int, columns: int) -> Tensor:
        return torch.randn(rows, columns, generator=generator)

    return {
        "ccb_predict": random(width, centroids),
        "ccb_query": random(width, ATTENTION_WIDTH),
        "ccb_key": random(width, ATTENTION_WIDTH),
        "ccb_value": random(width, ATTENTION_WIDTH),
        "ccb_attended": random(ATTENTION_WIDTH, width) / (ATTENTION_WIDTH * width) ** 0.5,
        "ccb_rebuild": torch.zeros(width, width),
    }


def hard_assignment(logits: Tensor, temperature: float, noise: torch.Generator | None) -> Tensor:
    """Equation 9: one-hot rows. Training adds Gumbel noise and passes gradients straight through."""
    if noise is not None:
        logits = logits - torch.empty_like(logits).exponential_(generator=noise).log()
    hard = (ranks(logits) == logits.argmax(dim=-1, keepdim=True)).float()
    if noise is None:
        return hard
    soft = (logits / temperature).softmax(dim=-1)
    return hard + soft - soft.detach()


def weighted_average(patches: Tensor, assignment: Tensor) -> Tensor:
    """Equation 10's quotient. An empty centroid is the zero vector, and takes no gradient."""
    mass = assignment.sum(dim=1)[..., None]
    return torch.where(mass > 1e-4, assignment.transpose(1, 2) @ patches / mass.clamp(min=1e-4), 0.0)


def consult(
    patches: Tensor,
    weights: Mapping[str, Tensor],
    temperature: float = 0.1,
    iterations: int = 1,
    noise: torch.Generator | None = None,
) -> Tensor:
    """(batch, patches, width) to the same. A 1 x 1 convolution is a matrix product on tokens."""
    assignment = hard_assignment(patches @ weights["ccb_predict"], temperature, noise)
    centroids = weighted_average(patches, assignment)
    for _ in range(iterations):
        assignment = (unit(patches) @ unit(centroids).transpose(1, 2) / temperature).softmax(dim=-1)
        centroids = weighted_average(patches, assignment)
    queries, keys, values = (centroids @ weights[f"ccb_{part}"] for part in ("query", "key", "value"))
    attention = (queries @ keys.transpose(1, 2) / ATTENTION_WIDTH**0.5).softmax(dim=-1)
    refined = centroids + attention @ values @ weights["ccb_attended"]
    # Projecting the few centroids before broadcasting them gives the same sum for less work.
    return patches + assignment @ (refined @ weights["ccb_rebuild"])
