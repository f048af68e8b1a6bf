"""Rewrites linear layers in int8, which OpenVINO runs about twice as fast.

A module takes part by having a method `int8_blocks`, which returns the modules whose linear layers bear rounding.
Ranges come from drawn pictures, so one conversion serves every user and holds nothing of their images.
"""

import copy

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.runtime.graph import Blueprint, Graph
from oddspot.runtime.torch_graph import TorchGraph
from oddspot.runtime.tracing import tensors

SIDE, PICTURES = 224, 16
# How much of each channel's range moves from the activations into the weights, as in SmoothQuant.
SMOOTHING = 0.8


def pays_here() -> bool:
    """Without a dot-product instruction for bytes, OpenVINO runs int8 slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni", "amx_int8"))


def drawn_picture(seed: int) -> np.ndarray:
    """From nearly empty to crowded, in colour or grey, sharp or soft, clean or grainy."""
    random = np.random.default_rng(seed)
    picture = np.full((SIDE, SIDE, 3), random.choice([0, 128, 255]), np.float32)
    for _ in range(int(3 * 1.45 ** (seed % PICTURES))):
        colour = random.uniform(0, 255, 3) if seed % 2 else np.repeat(random.uniform(0, 255), 3)
        size = 3 + 60 * random.random() ** 4
        box = (tuple(random.uniform(0, SIDE, 2)), (size * random.uniform(0.1, 2), size * 2), random.uniform(0, 180))
        cv2.ellipse(picture, box, colour.tolist(), -1)
    grain = cv2.GaussianBlur(random.normal(0, random.choice([0, 3, 30]), (SIDE, SIDE)), (0, 0), random.uniform(0.4, 2))
    return (cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 2)) + grain[..., None]).clip(0, 255).astype("f")


class Int8Linear(nn.Module):
    """A linear layer that rounds its inputs and weights to bytes."""

    codes: Tensor
    scales: Tensor
    bias: Tensor
    gain: Tensor

    def __init__(self, layer: nn.Linear, low: Tensor, high: Tensor) -> None:
        """`low` and `high` are the range seen in each input channel."""
        super().__init__()
        reach = torch.maximum(low.abs(), high.abs())
        reach = reach.clamp(min=float(reach.median()))
        gain = layer.weight.abs().amax(dim=0).clamp(min=1e-5) ** (1 - SMOOTHING) / reach**SMOOTHING
        bottom, top = min(0.0, float((low * gain).min())), float((high * gain).max())
        self.step = (top - bottom) / 255
        self.zero = round(-bottom / self.step)
        weight = layer.weight / gain
        scales = weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        buffers = {"codes": (weight / scales).round().to(torch.int8), "scales": scales, "gain": gain}
        for name, value in (buffers | {"bias": layer.bias.detach()}).items():
            self.register_buffer(name, value)

    def forward(self, values: Tensor) -> Tensor:
        # Both roundings are done in floats, for tracing: OpenVINO turns this pattern into one int8 product.
        values = torch.fake_quantize_per_tensor_affine(values * self.gain, self.step, self.zero, 0, 255)
        return F.linear(values, self.codes.float() * self.scales, self.bias)


@torch.no_grad()
def quantised(encoder: nn.Module) -> nn.Module:
    """A copy of the encoder, with an `Int8Linear` for each linear layer that is offered and used."""
    encoder = copy.deepcopy(encoder).eval()
    blocks = [block for module in encoder.modules() for block in getattr(module, "int8_blocks", list)()]
    layers = {layer: (block, name) for block in blocks for name, layer in block.named_children()}
    ranges: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = inputs[0].flatten(0, -2).aminmax(dim=0)
        before = ranges.get(layer, (low, high))
        ranges[layer] = torch.minimum(low, before[0]), torch.maximum(high, before[1])

    for layer in layers:
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(watch)
    for seed in range(PICTURES):
        encoder({"pixels": torch.from_numpy(drawn_picture(seed))[None]})
    for layer, (low, high) in ranges.items():
        setattr(*layers[layer], Int8Linear(layer, low, high))  # type: ignore[arg-type]
    return encoder


def faithfulness(graph: Graph, blueprint: Blueprint) -> float:
    """The mean cosine with the float module on fresh pictures, for the output that agrees least."""
    exact = TorchGraph(blueprint, "cpu")
    pictures = [{"pixels": drawn_picture(seed)[None]} for seed in range(PICTURES + 4, 2 * PICTURES, 3)]
    ours, theirs = ([tensors(run(pixels)) for pixels in pictures] for run in (graph, exact))
    cosines = []
    for name in theirs[0]:
        rounded, wanted = (torch.cat([outputs[name] for outputs in side]) for side in (ours, theirs))
        # An output of zeros and ones is a decision: it flips at its cut, however small the error before it.
        if not ((wanted == 0) | (wanted == 1)).all():
            cosines.append(F.cosine_similarity(rounded, wanted, dim=-1).mean())
    return float(np.min(cosines))
