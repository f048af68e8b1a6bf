"""`resize` on tensors. Pillow cannot be traced, and opset 17 has no antialiased resize of its own."""

from typing import Any

import torch
from torch import Tensor


def _weights(source: Any, target: Any) -> Tensor:
    """(target, source): Pillow's antialiased bilinear filter along one axis. In a trace both sizes are tensors."""
    scale = source.float() / target.float()
    centres = (torch.arange(target).float() + 0.5) * scale
    offsets = torch.arange(source).float()[None] + 0.5 - centres[:, None]
    weights = (1 - offsets.abs() / scale.clamp(min=1)).clamp(min=0)
    return weights / weights.sum(dim=1, keepdim=True)


def _rounded(values: Tensor) -> Tensor:
    return (values + 0.5).floor()


def resampled(image: Tensor, size: tuple[Any, Any]) -> Tensor:
    """uint8 of (height, width, 3 or 1) to float of (*size, 3)."""
    down, across = _weights(image.shape[0], size[0]), _weights(image.shape[1], size[1]).T
    # Pillow rounds to bytes after each of its two passes.
    planes = _rounded(down @ _rounded(image.permute(2, 0, 1).float() @ across))
    # Broadcasting gives a grey image its three channels without a branch on their number.
    return planes.permute(1, 2, 0) + torch.zeros(3)
