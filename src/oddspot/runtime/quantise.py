"""Rewrites linear layers in int8, which OpenVINO runs about twice as fast.

A module takes part by having a method `int8_layers`, which returns the linear layers that bear rounding.
"""

import copy
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.runtime.drawn_pictures import RUN, drawn_picture
from oddspot.runtime.graph import Blueprint, Graph
from oddspot.runtime.torch_graph import TorchGraph
from oddspot.runtime.tracing import tensors

PICTURES = 2 * RUN
# How much of each channel's range moves from the activations into the weights, as in SmoothQuant.
SMOOTHING = 0.75
# Real pictures go somewhat past the drawn ones' ranges.
HEADROOM = 1.12


def pays_here() -> bool:
    """Without a dot-product instruction for bytes, OpenVINO runs int8 slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni", "amx_int8"))


class Int8Linear(nn.Module):
    """A linear layer that rounds its inputs and weights to bytes. Each input channel has its own gain and shift."""

    codes: Tensor
    scales: Tensor
    bias: Tensor
    gain: Tensor
    shift: Tensor

    def __init__(self, layer: nn.Linear, low: Tensor, mean: Tensor, high: Tensor) -> None:
        """`low`, `mean` and `high` are what was seen in each input channel."""
        super().__init__()
        seen = (high - low).clamp(min=1e-6)
        # A channel that the pictures hardly stirred may be stirred by others.
        reach = seen.clamp(min=float(seen.median()))
        gain = layer.weight.norm(dim=0).clamp(min=1e-5) ** (1 - SMOOTHING) / reach**SMOOTHING
        gain = gain * 255 / (HEADROOM * (reach * gain).max())
        # The steps that are left over go mostly to the side with the longer tail.
        shift = ((255 - seen * gain) * (mean - low) / seen - low * gain).round()
        weight = layer.weight / gain
        scales = weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        codes = (weight / scales).round()
        # Takes the shift out again, and with it the mean error of the rounded weights.
        bias = layer(mean) - (codes * scales) @ (mean * gain + shift)
        buffers = {"codes": codes.to(torch.int8), "scales": scales, "bias": bias, "gain": gain, "shift": shift}
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, values: Tensor) -> Tensor:
        # Both roundings are done in floats, for tracing: OpenVINO turns this pattern into one int8 product.
        values = torch.fake_quantize_per_tensor_affine(values * self.gain + self.shift, 1.0, 0, 0, 255)
        return F.linear(values, self.codes.float() * self.scales, self.bias)


@torch.no_grad()
def quantised(encoder: nn.Module) -> nn.Module:
    """A copy of the encoder, with an `Int8Linear` for each linear layer that is offered and used."""
    encoder = copy.deepcopy(encoder).eval()
    offered = [layer for module in encoder.modules() for layer in getattr(module, "int8_layers", list)()]
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten(0, -2)
        seen[layer].append(torch.stack([values.amin(dim=0), values.mean(dim=0), values.amax(dim=0)]))

    hooks = [layer.register_forward_pre_hook(watch) for layer in offered]
    for seed in range(PICTURES):
        encoder({"pixels": torch.from_numpy(drawn_picture(seed))[None]})
    for hook in hooks:
        hook.remove()
    for parent in list(encoder.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and layer in seen:
                lows, means, highs = torch.stack(seen[layer]).unbind(dim=1)
                setattr(parent, name, Int8Linear(layer, lows.amin(dim=0), means.mean(dim=0), highs.amax(dim=0)))
    return encoder


def faithfulness(graph: Graph, blueprint: Blueprint) -> float:
    """The mean cosine with the float module on fresh pictures, for the output that agrees least."""
    exact = TorchGraph(blueprint, "cpu")
    pictures = [{"pixels": drawn_picture(seed)[None]} for seed in range(PICTURES + 4, 2 * PICTURES, 7)]
    ours, theirs = ([tensors(run(pixels)) for pixels in pictures] for run in (graph, exact))
    cosines = []
    for name in theirs[0]:
        rounded, wanted = (torch.cat([outputs[name] for outputs in side]) for side in (ours, theirs))
        # An output of zeros and ones is a decision: it flips at its cut, however small the error before it.
        if not ((wanted == 0) | (wanted == 1)).all():
            cosines.append(F.cosine_similarity(rounded, wanted, dim=-1).mean())
    return float(np.min(cosines))
