"""One vision transformer that stands for DINOv2, ViT, CLIP and SigLIP, open block by block."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.backbones.catalog import Architecture, Tower

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_pytorch_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
}


class Standardise(nn.Module):
    """(batch, height, width, 3) pixels from 0 to 255, to the channels-first values a backbone expects."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        for name, values in (("mean", shape.mean), ("spread", shape.spread)):
            self.register_buffer(name, 255 * torch.tensor(values, device="cpu"), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.mean) / self.spread).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, shape: Tower, *, causal: bool = False) -> None:
        super().__init__()
        self.causal = causal
        self.heads, self.head_width = shape.heads, shape.width // shape.heads
        self.activation = ACTIVATIONS[shape.activation]
        self.norm1: nn.Module = nn.LayerNorm(shape.width, shape.epsilon)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)
        self.out = nn.Linear(shape.width, shape.width)
        self.norm2 = nn.LayerNorm(shape.width, shape.epsilon)
        self.expand = nn.Linear(shape.width, shape.hidden)
        self.contract = nn.Linear(shape.hidden, shape.width)

    def split(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each (batch, heads, tokens, head width)."""
        joined = self.qkv(self.norm1(tokens)).unflatten(2, (3, self.heads, self.head_width))
        joined = joined.permute(2, 0, 3, 1, 4)
        return joined[0], joined[1], joined[2]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=self.causal)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.contract(self.activation(self.expand(self.norm2(tokens))))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.feed_forward(tokens + self.attend(*self.split(tokens)))


class VisionTransformer(nn.Module):
    """Tokens are (batch, prefix + rows * columns, width): class and register tokens, then patches by row."""

    blocks: Sequence[Block]

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        side = shape.size // shape.patch
        self.standardise = Standardise(shape)
        self.patches = nn.Conv2d(3, shape.width, shape.patch, shape.patch)
        self.prefix = nn.Parameter(torch.empty(1, shape.prefix, shape.width))
        self.positions = nn.Parameter(torch.empty(1, shape.width, side, side))
        self.first_norm = nn.LayerNorm(shape.width, shape.epsilon) if shape.first_norm else nn.Identity()
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.depth))  # type: ignore[assignment]
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)

    def embed(self, pixels: Tensor) -> Tensor:
        grid = self.patches(self.standardise(pixels))
        grid = grid + F.interpolate(self.positions, size=grid.shape[2:], mode="bicubic")
        tokens = grid.flatten(2).transpose(1, 2)
        if self.shape.prefix:
            tokens = torch.cat([self.prefix.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        return self.first_norm(tokens)

    def int8_blocks(self) -> Sequence[Block]:
        """The blocks that the runtime may round to int8."""
        # In flat areas the first block works on tiny differences. Rounding there does more harm than in all the rest.
        return self.blocks[1:]

    def patch_tokens(self, tokens: Tensor) -> Tensor:
        return tokens[:, self.shape.prefix :]

    def summary(self, tokens: Tensor) -> Tensor:
        """The class token, or the mean patch where the architecture has none."""
        return tokens[:, 0] if self.shape.prefix else tokens.mean(dim=1)

    def forward(self, pixels: Tensor, taps: Sequence[int]) -> list[Tensor]:
        """Tokens after each of the numbered blocks, counted from 1. Later blocks are not run."""
        after = [self.embed(pixels)]
        for block in self.blocks[: max(taps)]:
            after.append(block(after[-1]))
        return [after[tap] for tap in taps]
