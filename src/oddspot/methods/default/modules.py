"""The default method's encoder and scorer. Level 0 is the picture itself, and level 1 is half its size."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import load_vision
from oddspot.backbones.vit import Block, VisionTransformer
from oddspot.scoring import patch_memory
from oddspot.scoring.basics import blurred, mean_of_highest, mean_of_highest_share, unit

# Fractions of depth, which are blocks 8 and 9, and 6 and 8, of DINOv2.
TOKEN_DEPTHS, ATTENTION_DEPTHS = (8 / 12, 9 / 12), (6 / 12, 8 / 12)
ATTENTION_POWER = 0.085
MISSING_WEIGHT = 0.7
MAP_BLUR = 2.0
# The score averages the worst patches: as many as this share of the grid's side, and this share of its area.
UNFAMILIAR_SHARE, MISSING_SHARE = 0.32, 0.03
# Where good images vary much, the worst patches of something else entirely score no higher than theirs.
# As a whole it is far stranger: good images rarely pass 0.15.
STRANGE_FROM, STRANGE_WEIGHT = 0.15, 4.0


def _class_attention(block: Block, queries: Tensor, keys: Tensor) -> Tensor:
    """(batch, patches): the class token's attention, scaled so that an even spread is 1."""
    shares = (queries[:, :, :1] @ keys.transpose(2, 3) / block.head_width**0.5)[:, :, 0, 1:].softmax(dim=2)
    return shares.mean(dim=1) / shares.mean(dim=(1, 2))[:, None]


class Encoder(nn.Module):
    def __init__(self, backbone: Backbone, levels: int) -> None:
        super().__init__()
        self.model, self.levels = load_vision(backbone), levels
        self.taps = [backbone.shape.block_at(depth) for depth in TOKEN_DEPTHS]
        self.attended = [backbone.shape.block_at(depth) for depth in ATTENTION_DEPTHS if backbone.shape.prefix]

    def _transformer(self, model: VisionTransformer, pixels: Tensor) -> tuple[Tensor, Tensor]:
        tokens, tapped, attentions = model.embed(pixels), [], []
        norms = [*(block.norm1 for block in model.blocks), model.norm]
        for number in range(1, max(self.taps) + 1):
            block = model.blocks[number - 1]
            queries, keys, values = block.split(tokens)
            tokens = block.feed_forward(tokens + block.attend(queries, keys, values))
            if number in self.attended:
                attentions.append(_class_attention(block, queries, keys))
            if number in self.taps:
                # Read through the next block's norm, whose gains mute the channels that the network ignores.
                tapped.append(unit(norms[number](model.patch_tokens(tokens))))
        salience = torch.ones_like(tapped[0][..., 0])
        for attention in attentions:
            salience = salience * attention.clamp(min=1e-3) ** ATTENTION_POWER
        return unit(torch.stack(tapped).sum(dim=0)), salience

    def _level(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(self.model, VisionTransformer):
            return self._transformer(self.model, pixels)
        tokens = unit(self.model(pixels, self.taps[-1:])[0])
        return tokens, torch.ones_like(tokens[..., 0])

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        pixels = inputs["pixels"]
        features: dict[str, Tensor] = {}
        for level in range(self.levels):
            if level:
                pixels = F.avg_pool2d(pixels.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
            tokens, salience = self._level(pixels)
            rows, columns = (side // self.model.shape.patch for side in pixels.shape[1:3])
            features |= {f"tokens{level}": tokens, f"salience{level}": salience}
        return features | {"layout": patch_memory.layout(tokens, rows, columns), "embedding": unit(tokens.mean(dim=1))}


class Scorer(nn.Module):
    def __init__(self, levels: int, views: int) -> None:
        super().__init__()
        self.levels, self.views = levels, views

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        allowed = inputs["allowed"][inputs["views"][:, 0]]
        # A batch's images are often closer than any reference, and would crowd the references out.
        groups = [allowed * (1 - inputs["joined"]), allowed * inputs["joined"]] if "joined" in inputs else [allowed]
        chosen, usable = patch_memory.closest_views(inputs["layout"], inputs["layouts"], groups, self.views)
        maps, scores = [], []
        for level in range(self.levels):
            grid, tokens = inputs["grid"][:: 2**level, :: 2**level], inputs[f"tokens{level}"]
            bank = inputs[f"bank{level}"].index_select(0, chosen).float()
            cosines = bank @ tokens.transpose(0, 1) * inputs[f"scales{level}"].index_select(0, chosen)[..., None]
            best = cosines.amax(dim=1)
            unfamiliar = patch_memory.unfamiliar(best, usable) * inputs[f"salience{level}"]
            view_grids = inputs["views"][chosen][:, 2:] // 2**level
            missing = patch_memory.missing(cosines.amax(dim=2), view_grids, usable, grid)
            sharp = (unfamiliar + MISSING_WEIGHT * missing).reshape_as(grid)
            # The sharp half keeps small defects in place, and the soft half fills in wide ones.
            maps.append(patch_memory.enlarged((sharp + blurred(sharp, MAP_BLUR)) / 2, inputs["grid"]))
            scores.append(
                mean_of_highest(unfamiliar, UNFAMILIAR_SHARE * (grid + 1).sum().sqrt())
                + MISSING_WEIGHT * mean_of_highest_share(missing, MISSING_SHARE)
            )
            if level == 0:
                # The closest view explains best: it shows the same things in the same places.
                cell = cosines[0].argmax(dim=0)
        strangeness = patch_memory.strangeness(inputs["embedding"], inputs["embeddings"], allowed)
        return {
            "map": torch.stack(maps).mean(dim=0),
            "score": (torch.stack(scores).mean() + STRANGE_WEIGHT * (strangeness - STRANGE_FROM).clamp(min=0))[None],
            "view": chosen[0] + 0 * cell,
            "cell": cell,
        }
