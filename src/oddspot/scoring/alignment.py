"""CCB/TSC's projector, losses and fusion: equations 4 to 7 and 18 to 20."""

from collections.abc import Mapping, Sequence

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
    """Equation 5 on patches and equation 7 on global features, all of them normal.

    `text` is the normal embedding, and then one or more abnormal ones.
    """
    return -(scale * unit(features) @ text.T).log_softmax(dim=-1)[..., 0].mean()


def triplet_loss(features: Tensor, text: Tensor, margin: float) -> Tensor:
    """Equation 6."""
    distances = (unit(features)[..., None, :] - text).square().sum(dim=-1)
    return F.relu(distances[..., 0] - distances[..., 1] + margin).mean()


def anchors(text: Tensor) -> Tensor:
    """The normal embedding, and the mean of the abnormal ones that follow it."""
    return unit(torch.stack([text[0], text[1:].mean(dim=0)]))


def total_loss(
    patches: Tensor, image: Tensor, text: Tensor, scale: float, margin: float, weights: Sequence[float] = (1, 1, 1)
) -> Tensor:
    """Equation 4. `weights` are those of the patch, triplet and global losses."""
    return (
        weights[0] * normality_loss(patches, text, scale)
        + weights[1] * triplet_loss(image, anchors(text), margin)
        + weights[2] * normality_loss(image, text, scale)
    )


def alignment_loss(written: Tensor, learned: Tensor) -> Tensor:
    """PromptAD's: the squared distance between the means of the two kinds of abnormal prompt."""
    return (written.mean(dim=0) - learned.mean(dim=0)).square().sum()


def pull_of(before: Tensor, after: Tensor, trained_on: Tensor) -> Tensor:
    """How many times training took its images' mean feature from the prompts' difference, abnormal less normal."""
    change = (after[1] - after[0]) - (before[1] - before[0])
    return -(change @ trained_on) / (trained_on @ trained_on)


def as_if_trained_on(text: Tensor, pull: Tensor, trained_on: Tensor, instead: Tensor) -> Tensor:
    """The prompts, to first order, had their training images had another mean feature.

    Images that were trained on look more normal than other good ones. This takes a left-out one's part back.
    """
    return torch.stack([text[0] + pull * (instead - trained_on), text[1]])


def text_lead(patches: Tensor, image: Tensor, text: Tensor, patch_weight: float = 0.5) -> Tensor:
    """Equation 18 for each patch: on the global feature, with a share of the same on the patch itself."""
    return patch_weight * abnormal_lead(patches, text) + (1 - patch_weight) * abnormal_lead(image, text)


def mean_distance(cosines: Tensor, allowed: Tensor) -> Tensor:
    """One minus equation 19, over the allowed part of the bank."""
    return 1 - (cosines * allowed).sum(dim=2) / allowed.sum().clamp(min=1)


def harmonic_mean(first: Tensor, second: Tensor) -> Tensor:
    """Equation 20. Zero where both are."""
    return 2 * first * second / (first + second).clamp(min=1e-8)
