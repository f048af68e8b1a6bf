"""What the pixel cues keep of a picture."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oddspot.scoring.filters import box_mean, resampled
from oddspot.scoring.warping import warped

# Colour is kept in cells, this many along a patch's side.
CELLS = 4
THUMBNAIL_SIDE = 12
# Added before a logarithm, so that noise in the dark counts for no more than it does in the light.
DARK = 24.0
# From here up a value may have been clipped.
WHITE = 250
# Steps of a byte to one unit of a logarithm.
DETAIL_SCALE, TEXTURE_SCALE = 128.0, 50.0
# Detail under this, in log brightness, is sensor noise or compression.
LEAST_DETAIL = 0.015


class Appearance(nn.Module):
    """`picture` and `visible`, taken by `motion` into the template's `frame`, to one row of the cues' state.

    Every output but the thumbnail is in bytes, which keeps a model of many references small.
    """

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        planes, shown = warped(inputs["picture"], inputs["visible"], inputs["motion"], inputs["frame"])
        grid = inputs["frame_grid"]
        rows, columns = (torch.arange(side * CELLS, device=grid.device).float() for side in grid.shape)
        colour = resampled(planes, rows, columns, 0.5)
        seen = resampled(shown, rows, columns, 0.7) > 0.98
        brightness = (planes.mean(dim=0, keepdim=True).clamp(min=0) + DARK).log()
        detail = (brightness - box_mean(brightness, 5))[0]
        texture = (1 + resampled((detail / LEAST_DETAIL).square(), rows, columns, 1)).log() / 2
        side = torch.arange(THUMBNAIL_SIDE, device=grid.device).float()
        thumbnail = resampled(colour, side, side, 0.5).flatten()
        return {
            "colour": colour.clamp(0, 255).round().to(torch.uint8),
            "detail": (DETAIL_SCALE * detail).clamp(-127, 127).round().to(torch.int8),
            "texture": (TEXTURE_SCALE * texture).clamp(max=255).round().to(torch.uint8),
            "seen": seen.to(torch.uint8),
            "thumbnail": thumbnail / (thumbnail.square().sum() + 1).sqrt(),
        }
