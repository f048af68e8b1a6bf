"""The papers' image encoders. Outputs are (batch, ...); `layers` is (batch, layers, patches, width)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Backbone
from oddspot.backbones.checkpoints import Vision, load_head, load_vision
from oddspot.backbones.vit import VisionTransformer
from oddspot.config.paper_options import VlpfOptions
from oddspot.methods.papers.paper import Memory
from oddspot.scoring.basics import unit
from oddspot.scoring.vlpf import reweight, vision_mask, vision_prior
from oddspot.scoring.vv_attention import two_streams


def memory_features(model: Vision, tapped: Sequence[Tensor], memory: Memory) -> dict[str, Tensor]:
    """The patches and class tokens of the tapped blocks, at unit length."""
    if memory.normed and isinstance(model, VisionTransformer):
        norms = [*(block.norm1 for block in model.blocks), model.norm]
        tapped = [norms[tap](tokens) for tap, tokens in zip(memory.taps, tapped, strict=True)]
    return {
        "layers": unit(torch.stack([model.patch_tokens(tokens) for tokens in tapped], dim=1)),
        "classes": unit(torch.stack([model.summary(tokens) for tokens in tapped], dim=1)),
    }


class MemoryEncoder(nn.Module):
    """A backbone for the memory alone, on the grid that patches of `patch` pixels give."""

    def __init__(self, backbone: Backbone, memory: Memory, patch: int) -> None:
        super().__init__()
        self.model, self.memory, self.patch = load_vision(backbone), memory, patch

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        pixels = inputs["pixels"]
        if (own := self.model.shape.patch) != self.patch:
            size = [side // self.patch * own for side in pixels.shape[1:3]]
            pixels = F.interpolate(pixels.permute(0, 3, 1, 2), size, mode="bilinear").permute(0, 2, 3, 1)
        features = memory_features(self.model, self.model(pixels, self.memory.taps), self.memory)
        return features | {"embedding": features["classes"][:, -1] + 0}


class LanguageEncoder(nn.Module):
    """What both papers need of a vision-language model. With `memory`, it serves that branch too."""

    model: VisionTransformer

    def __init__(self, backbone: Backbone, taps: Sequence[int], memory: Memory | None) -> None:
        super().__init__()
        self.model, self.head = load_vision(backbone), load_head(backbone)  # type: ignore[assignment]
        self.taps, self.memory = taps, memory

    def image_and_memory(self, last: Tensor, plain: Sequence[Tensor]) -> dict[str, Tensor]:
        image = unit(self.head.image(self.model.norm(last)))
        if not self.memory:
            return {"image": image}
        return {"image": image, "embedding": unit(image)} | memory_features(self.model, plain, self.memory)


class TwoStreamEncoder(LanguageEncoder):
    """CCB/TSC equation 1."""

    def __init__(self, backbone: Backbone, taps: Sequence[int], memory: Memory | None, *, vv_attention: bool) -> None:
        super().__init__(backbone, taps, memory)
        self.vv_attention = vv_attention

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        after = [second := self.model.embed(inputs["pixels"])]
        for block in self.model.blocks:
            if self.vv_attention:
                tokens, second = two_streams(block, after[-1], second)
            else:
                tokens = second = block(after[-1])
            after.append(tokens)
        local = unit(self.head.patches(self.model.norm(self.model.patch_tokens(second))))
        features = self.image_and_memory(after[-1], [after[tap] for tap in self.taps])
        return features | {"local": local, "embedding": unit(features["image"])}


class PriorEncoder(LanguageEncoder):
    """ReMP-AD's VLPF encoder. The plain pass for the memory shares every block before the first reweighting."""

    def __init__(
        self,
        backbone: Backbone,
        taps: Sequence[int],
        memory: Memory | None,
        reweighted: Sequence[int],
        options: VlpfOptions,
    ) -> None:
        super().__init__(backbone, taps, memory)
        self.reweighted, self.options = reweighted, options

    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        plain = tokens = self.model.embed(inputs["pixels"])
        plain_taps, taps, masks = [], [], []
        for number, block in enumerate(self.model.blocks, start=1):
            shared, tokens = plain is tokens, block(tokens)
            plain = tokens if shared or not self.memory else block(plain)
            if number in self.taps or number in self.reweighted:
                patches = self.model.patch_tokens(tokens)
                mask = vision_mask(vision_prior(patches, self.options.prior_share), self.options.prior_cut)
                if number in self.taps:
                    plain_taps.append(plain)
                    taps.append(patches)
                    masks.append(mask)
                if number in self.reweighted:
                    patches = reweight(patches, mask, *self.options.prior_weights)
                    tokens = torch.cat([tokens[:, : self.model.shape.prefix], patches], dim=1)
        guided = {"guided": torch.stack(taps, dim=1), "vision_masks": torch.stack(masks, dim=1)}
        return guided | self.image_and_memory(tokens, plain_taps)
