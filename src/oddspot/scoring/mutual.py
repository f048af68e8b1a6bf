"""MuSc's mutual scoring: a normal patch recurs in many other images, and a defect does not."""

import torch
from torch import Tensor

from oddspot.scoring.basics import mean_of_highest


def mutual_distance(cosines: Tensor, allowed: Tensor, closest_share: float = 0.3) -> Tensor:
    """(layers, patches, images) best cosines in each other image, to (layers, patches) distances."""
    distances = torch.where(allowed > 0, (2 - 2 * cosines).clamp(min=0).sqrt(), 2.0)
    return -mean_of_highest(-distances, (closest_share * allowed.sum()).floor())
