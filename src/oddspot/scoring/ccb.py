"""Centroid consultation back: CCB/TSC, Algorithm 1 and equations 8 to 11."""

from collections.abc import Mapping

import torch
from torch import Tensor

from oddspot.scoring.basics import ranks, unit

ATTENTION_WIDTH = 64
# Gumbel noise has a deviation of 1.3. With smaller logits it alone would assign the patches in training.
PREDICTOR_SPREAD = 8.0


def new_weights(width: int, centroids: int, generator: torch.Generator, gain: float = 1.0) -> dict[str, Tensor]:
    """The output projection starts as `gain` times the identity, so that each patch is given its own centroid.

    It cannot be learned from zero. The losses ask the same of every patch, to look more like the normal
    prompt, so its gradient has rank one.
    """

    def random(rows: int, columns: int) -> Tensor:
        return torch.randn(rows, columns, generator=generator)

    return {
        "ccb_predict": PREDICTOR_SPREAD * random(width, centroids),
        "ccb_query": random(width, ATTENTION_WIDTH),
        "ccb_key": random(width, ATTENTION_WIDTH),
        "ccb_value": random(width, ATTENTION_WIDTH),
        "ccb_attended": torch.zeros(ATTENTION_WIDTH, width),
        "ccb_rebuild": gain * torch.eye(width),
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


def assign(
    patches: Tensor, predictor: Tensor, temperature: float, iterations: int, noise: torch.Generator | None = None
) -> Tensor:
    """Algorithm 1's first two steps. (batch, patches, width) to each patch's shares in (batch, patches, centroids).

    Patches are compared less their image's mean. What they all share is most of their length, and would
    give them all the same few centroids.
    """
    patches = patches - patches.mean(dim=1, keepdim=True)
    assignment = hard_assignment(unit(patches) @ predictor, temperature, noise)
    is_used = assignment.sum(dim=1, keepdim=True) > 0.5
    for _ in range(iterations):
        cosines = unit(patches) @ unit(weighted_average(patches, assignment)).transpose(1, 2)
        assignment = torch.where(is_used, cosines / temperature, -1e9).softmax(dim=-1)
    return assignment


def consult(
    patches: Tensor,
    weights: Mapping[str, Tensor],
    temperature: float = 0.1,
    iterations: int = 1,
    noise: torch.Generator | None = None,
) -> Tensor:
    """(batch, patches, width) to the same. A 1 x 1 convolution is a matrix product on tokens."""
    assignment = assign(patches, weights["ccb_predict"], temperature, iterations, noise)
    centroids = weighted_average(patches, assignment)
    queries, keys, values = (centroids @ weights[f"ccb_{part}"] for part in ("query", "key", "value"))
    attention = (queries @ keys.transpose(1, 2) / ATTENTION_WIDTH**0.5).softmax(dim=-1)
    refined = centroids + attention @ values @ weights["ccb_attended"]
    # Projecting the few centroids before broadcasting them gives the same sum for less work.
    return patches + assignment @ (refined @ weights["ccb_rebuild"])


def consult_layers(layers: Tensor, assignment: Tensor, gain: float) -> Tensor:
    """Equation 11 on (layers, patches, width) memory tokens, grouped by a (1, patches, centroids) assignment.

    No loss reaches these layers, so their projection stays `gain` times the identity.
    """
    return layers + gain * assignment @ weighted_average(layers, assignment)
