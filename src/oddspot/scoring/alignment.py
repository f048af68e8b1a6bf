"""CCB/TSC's projector, losses and fusion: equations 4 to 7 and 18 to 20."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import abnormal_lead, unit


def new_projector(width: int, generator: torch.Generator) -> dict[str, Tensor]:
    """The second layer starts at zero, so that psi starts as the identity."""
    hidden = max(1, width // 4)
    return {"psi_in": torch.randn(width, hidden, generator=generator) / 2, "psi_out": torch.zeros(hidden, width)}


def project_text(text: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    """Psi: two layers on a residual branch."""
    return unit(text + (text @ weights["psi_in"]).relu() @ weights["psi_out"])


def normality_loss(features: Tensor, text: Tensor, scale: float) -> Tensor:
    """Equation 5 on patches and equation 7 on global features, all of them normal."""
    return -(scale * unit(features) @ text.T).log_softmax(dim=-1)[..., 0].mean()


def triplet_loss(features: Tensor, text: Tensor, margin: float) -> Tensor:
    """Equation 6."""
    distances = (unit(features)[..., None, :] - text).square().sum(dim=-1)
    return F.relu(distances[..., 0] - distances[..., 1] + margin).mean()


def total_loss(patches: Tensor, image: Tensor | None, text: Tensor, scale: float, margin: float) -> Tensor:
    """Equation 4. Without global features the triplet takes the mean patch, and equation 7 is left out."""
    if image is None:
        return normality_loss(patches, text, scale) + triplet_loss(patches.mean(dim=1), text, margin)
    return sum(normality_loss(part, text, scale) for part in (patches, image)) + triplet_loss(image, text, margin)


def text_lead(patches: Tensor, image: Tensor, text: Tensor) -> Tensor:
    """Equation 18 on the global feature, averaged with the same on each patch so that it makes a map."""
    return (abnormal_lead(patches, text) + abnormal_lead(image, text)) / 2


def mean_distance(cosines: Tensor, allowed: Tensor) -> Tensor:
    """One minus equation 19, over the allowed part of the bank."""
    return 1 - (cosines * allowed).sum(dim=2) / allowed.sum().clamp(min=1)


def harmonic_mean(first: Tensor, second: Tensor) -> Tensor:
    """Equation 20. Zero where both are."""
    return 2 * first * second / (first + second).clamp(min=1e-8)
