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
MID_GREY = 128


def _cubic_weights(source: int, target: int, device: torch.device) -> Tensor:
    """(target, source): the weights of an antialiased bicubic resize along one axis."""
    # In a trace `target` is a tensor. Dividing a tensor by it, and not a number, keeps it a variable there.
    scale = torch.full((1, 1), float(source), device=device) / target
    centres = (torch.arange(target, device=device)[:, None] + 0.5) * scale
    offsets = (torch.arange(source, device=device) + 0.5 - centres).abs() / scale.clamp(min=1)
    near, far = (1.5 * offsets - 2.5) * offsets * offsets + 1, 2 - ((0.5 * offsets - 2.5) * offsets + 4) * offsets
    weights = torch.where(offsets < 1, near, far) * (offsets < 2)
    return weights / weights.sum(dim=1, keepdim=True)


class Standardise(nn.Module):
    """(batch, height, width, 3) pixels from 0 to 255, to the channels-first values a backbone expects."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        # The device is named because a backbone is built on PyTorch's meta device, and no checkpoint fills these.
        for name, values in (("mean", shape.mean), ("spread", shape.spread)):
            self.register_buffer(name, 255 * torch.tensor(values, device="cpu"), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.mean) / self.spread).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A pre-norm transformer block, in steps that a method can call one by one."""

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
        # Indexed, not unpacked: to iterate over a tensor is to fix its length in a trace.
        return joined[0], joined[1], joined[2]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The attention branch, (batch, tokens, width), without the residual."""
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=self.causal)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, tokens: Tensor) -> Tensor:
        """The block's second half, with its residual."""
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

    def _positions_for(self, grid: Tensor) -> Tensor:
        # Resized even to their own size, since a trace would keep only one side of a test for that.
        if self.shape.family != "dinov2_with_registers":
            return F.interpolate(self.positions, size=grid.shape[2:], mode="bicubic")
        # This family was trained with antialiasing. Written as products, because ONNX export has no such resize.
        side = self.shape.size // self.shape.patch
        down, across = (_cubic_weights(side, count, grid.device) for count in grid.shape[2:])
        return down @ self.positions @ across.transpose(0, 1)

    def _patch_features(self, pixels: Tensor) -> Tensor:
        """`self.patches(self.standardise(pixels))`, with the standardising moved into the weights.

        bf16 holds a grey level exactly, but not a standardised one, and in flat areas that error would be amplified.
        """
        mean, spread = self.standardise.mean[:, None, None], self.standardise.spread[:, None, None]
        weight = self.patches.weight / spread
        bias = (weight * (MID_GREY - mean)).sum(dim=(1, 2, 3)) + self.patches.bias  # type: ignore[operator]
        # Scaled by a power of two, which is exact and keeps the weights within the range of half precision.
        return F.conv2d((pixels.permute(0, 3, 1, 2) - MID_GREY) / 64, weight * 64, bias, self.shape.patch)

    def embed(self, pixels: Tensor) -> Tensor:
        """The tokens that enter the first block, from (batch, height, width, 3) pixels between 0 and 255."""
        grid = self._patch_features(pixels)
        grid = grid + self._positions_for(grid)
        tokens = grid.flatten(2).transpose(1, 2)
        if self.shape.prefix:
            tokens = torch.cat([self.prefix.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        return self.first_norm(tokens)

    def int8_layers(self) -> list[nn.Linear]:
        """The layers that the runtime may round to int8."""
        blocks = self.blocks
        # In flat areas the first blocks work on tiny differences. Rounding the layers left out does the most harm.
        attention = [block.qkv for block in blocks] + [block.out for block in blocks[2:]]
        return attention + [block.expand for block in blocks[1:]] + [block.contract for block in blocks[3:]]

    def patch_tokens(self, tokens: Tensor) -> Tensor:
        """Without the class and register tokens."""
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
