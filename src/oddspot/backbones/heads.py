"""From a vision-language model's last image tokens, after the final norm, to the text space."""

import torch
from torch import Tensor, nn

from oddspot.backbones.catalog import Architecture
from oddspot.backbones.vit import Block


class ProjectionHead(nn.Module):
    """CLIP: one linear map, for the class token and for patches alike."""

    def __init__(self, width: int, text_width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, text_width)

    def image(self, tokens: Tensor) -> Tensor:
        """(batch, text width): the whole image."""
        return self.project(tokens[:, 0])

    def patches(self, tokens: Tensor) -> Tensor:
        """(batch, patches, text width)."""
        return self.project(tokens)


class PoolingHead(Block):
    """SigLIP: a learned probe attends to the patches."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.norm1 = nn.Identity()
        self.probe = nn.Parameter(torch.empty(1, 1, shape.width))

    def image(self, tokens: Tensor) -> Tensor:
        """(batch, text width): the whole image."""
        _, keys, values = self.split(tokens)
        query = self.split(self.probe)[0].expand(tokens.shape[0], -1, -1, -1)
        return self.feed_forward(self.attend(query, keys, values))[:, 0]

    def patches(self, tokens: Tensor) -> Tensor:
        """Each patch through the head alone, where attention passes its value on unchanged."""
        return self.feed_forward(self.out(self.split(tokens)[2].transpose(1, 2).flatten(2)))
