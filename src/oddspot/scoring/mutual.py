"""MuSc's mutual scoring: a normal patch recurs in many other images, and a defect does not."""

import torch
from torch import Tensor

from oddspot.scoring.basics import mean_of_highest

NEIGHBOURHOODS = (1, 3, 5)
CLOSEST_SHARE = 0.3


def mutual_distance(cosines: Tensor, allowed: Tensor) -> Tensor:
    """(layers, patches, images) best cosines in each other image, to (layers, patches) distances."""
    distances = torch.where(allowed > 0, (2 - 2 * cosines).clamp(min=0).sqrt(), 2.0)
    return -mean_of_highest(-distances, (CLOSEST_SHARE * allowed.sum()).floor())
