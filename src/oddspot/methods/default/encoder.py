"""The default method's encoder: a token and a weight for each patch."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import load_vision
from oddspot.backbones.vit import Block, VisionTransformer
from oddspot.config.options import DefaultOptions
from oddspot.scoring import patch_memory
from oddspot.scoring.basics import unit
from oddspot.scoring.levels import levels_of


def _class_attention(block: Block, queries: Tensor, keys: Tensor, prefix: int) -> Tensor:
    """(batch, patches): the class token's attention, scaled so that an even spread is 1."""
    shares = (queries[:, :, :1] @ keys.transpose(2, 3) / block.head_width**0.5)[:, :, 0, prefix:].softmax(dim=2)
    return shares.mean(dim=1) / shares.mean(dim=(1, 2))[:, None]


class Encoder(nn.Module):
    """Gives `tokens` and `salience` for each level, and the whole picture's `layout` and `embedding`."""

    def __init__(self, backbone: Backbone, options: DefaultOptions) -> None:
        super().__init__()
        self.model, self.options, shape = load_vision(backbone), options, backbone.shape
        self.taps = [shape.block_at(depth) for depth in options.token_depths]
        self.attended = [shape.block_at(depth) for depth in options.attention_depths if shape.prefix]

    def _transformer(self, model: VisionTransformer, pixels: Tensor) -> tuple[Tensor, Tensor]:
        tokens, tapped, attentions = model.embed(pixels), [], []
        norms = [*(block.norm1 for block in model.blocks), model.norm]
        for number in range(1, max(self.taps) + 1):
            block = model.blocks[number - 1]
            queries, keys, values = block.split(tokens)
            tokens = block.feed_forward(tokens + block.attend(queries, keys, values))
            if number in self.attended:
                attentions.append(_class_attention(block, queries, keys, model.shape.prefix))
            if number in self.taps:
                # Read through the next block's norm, whose gains mute the channels that the network ignores.
                tapped.append(unit(norms[number](model.patch_tokens(tokens))))
        salience = torch.ones_like(tapped[0][..., 0])
        for attention in attentions:
            salience = salience * attention.clamp(min=1e-3) ** self.options.attention_power
        return unit(torch.stack(tapped).sum(dim=0)), salience

    def _tokens_and_salience(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(self.model, VisionTransformer):
            return self._transformer(self.model, pixels)
        tokens = unit(self.model(pixels, self.taps[-1:])[0])
        return tokens, torch.ones_like(tokens[..., 0])

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        pixels = inputs["pixels"]
        features: dict[str, Tensor] = {}
        for level in levels_of(inputs, self.options.levels):
            if level.shrink > 1:
                pixels = F.avg_pool2d(pixels.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
            tokens, salience = self._tokens_and_salience(pixels)
            rows, columns = (side // self.model.shape.patch for side in pixels.shape[1:3])
            features |= {level.name("tokens"): tokens, level.name("salience"): salience}
        return features | {"layout": patch_memory.layout(tokens, rows, columns), "embedding": unit(tokens.mean(dim=1))}
