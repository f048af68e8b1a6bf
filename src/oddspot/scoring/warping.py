"""Takes a picture into the template's frame, and a map back out of it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import ranks


def _places(frame: Tensor, motion: Tensor) -> Tensor:
    """(1, height, width, 2): where the motion takes the centre of each cell of a (height, width) frame."""
    down, across = ((run + 0.5) * 2 / (run[-1] + 1) - 1 for run in (ranks(frame.transpose(0, 1)), ranks(frame)))
    return (across[None, :, None] * motion[:, 0] + (down[:, None, None] * motion[:, 1] + motion[:, 2]))[None]


def warped(picture: Tensor, visible: Tensor, motion: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
    """A (height, width, 3) picture and its 0 to 1 mask of what is not ignored, in the template's `frame`.

    The picture comes out with its channels first, and the mask is 0 where the picture does not reach.
    """
    places = _places(frame, motion)
    # Bilinear sampling would blur by an amount that depends on the fraction of a pixel moved.
    planes = F.grid_sample(picture.permute(2, 0, 1)[None], places, "bicubic", "border", False)[0]
    return planes.clamp(0, 255), F.grid_sample(visible[None, None], places, align_corners=False)[0, 0]


def unwarped(values: Tensor, motion: Tensor, grid: Tensor) -> Tensor:
    """A (rows, columns) map in the template's frame to one on the picture's own patch `grid`."""
    # Written out, since ONNX has no matrix inverse.
    a, b, c, d = motion[:, :2].flatten().unbind()
    inverse = torch.stack([d, -b, -c, a]).reshape(2, 2) / (a * d - b * c)
    back = torch.cat([inverse, -inverse @ motion[:, 2:]], dim=1)
    return F.grid_sample(values[None, None], _places(grid, back), align_corners=False)[0, 0]
