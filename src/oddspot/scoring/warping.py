"""Takes a picture into the template's frame, and a map back out of it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.scoring.basics import ranks

# Things come and go at the frame's edge with every change of cropping, so this share on each side is not compared.
RIM = 0.03


def _centres(frame: Tensor) -> list[Tensor]:
    """The centres of a (height, width) frame's rows and of its columns, from -1 to 1."""
    return [(run + 0.5) * 2 / (run[-1] + 1) - 1 for run in (ranks(frame.transpose(0, 1)), ranks(frame))]


def _places(frame: Tensor, motion: Tensor) -> Tensor:
    """(1, height, width, 2): where the motion takes the centre of each cell of a (height, width) frame."""
    down, across = _centres(frame)
    # As a product of whole rows. Steps along a last axis of two are very slow.
    middle_row = across[:, None] * motion[:, 0] + motion[:, 2]
    rows = torch.stack([middle_row.flatten(), motion[:, 1].expand_as(middle_row).flatten()])
    return (torch.stack([torch.ones_like(down), down], dim=1) @ rows).reshape(1, frame.shape[0], frame.shape[1], 2)


def _inverse(motion: Tensor) -> Tensor:
    """Written out, since ONNX has no matrix inverse."""
    a, b, c, d = motion[:, :2].reshape(4).unbind()
    linear = torch.stack([d, -b, -c, a]).reshape(2, 2) / (a * d - b * c)
    return torch.cat([linear, -linear @ motion[:, 2:]], dim=1)


def warped(picture: Tensor, visible: Tensor, motion: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
    """A (height, width, 3) picture and its 0 to 1 mask of what is not ignored, in the template's `frame`.

    The picture comes out with its channels first, and the mask is 0 at the picture's rim and beyond.
    """
    places = _places(frame, motion)
    # Bilinear sampling would blur by an amount that depends on the fraction of a pixel moved.
    planes = F.grid_sample(picture.permute(2, 0, 1)[None], places, "bicubic", "border", False)[0]
    down, across = ((run.abs() < 1 - 2 * RIM).float() for run in _centres(visible))
    shown = F.grid_sample((visible * down[:, None] * across)[None, None], places, align_corners=False)[0, 0]
    return planes.clamp(0, 255), shown


def unwarped(values: Tensor, motion: Tensor, grid: Tensor) -> Tensor:
    """A (rows, columns) map in the template's frame to one on the picture's own patch `grid`."""
    return F.grid_sample(values[None, None], _places(grid, _inverse(motion)), align_corners=False)[0, 0]


class Overlap(nn.Module):
    """Two masks on the patch `grid`, by which the token cues forgive the `motion` of the whole view.

    `in_template` is 0 for the picture's patches that lie beyond the references' frame, and so are bound to be
    unfamiliar. `in_picture` is 0 for the references' places that lie beyond the picture's, and are bound to be missing.
    """

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ways = {"in_template": _inverse(inputs["motion"]), "in_picture": inputs["motion"]}
        return {name: (_places(inputs["grid"], way)[0].abs().amax(dim=2) < 1).float() for name, way in ways.items()}
