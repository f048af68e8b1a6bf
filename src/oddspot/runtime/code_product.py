"""A search through vectors that are stored as bytes, which the runtime may do in int8."""

import copy

import torch
from torch import Tensor, nn


def _as_bytes(values: Tensor) -> Tensor:
    """Rounded in floats, for tracing: OpenVINO turns a product of two of these into one in int8."""
    return torch.fake_quantize_per_tensor_affine(values, 1.0, 0, -128, 127)


class CodeProduct(nn.Module):
    """(..., count, width) int8 `codes` and (queries, width) unit vectors to their (..., count, queries) products."""

    in_int8 = False

    def forward(self, codes: Tensor, vectors: Tensor) -> Tensor:
        if not self.in_int8:
            return codes.float() @ vectors.transpose(0, 1)
        rounded = (vectors * (127 / vectors.abs().amax(dim=1, keepdim=True).clamp(min=1e-9))).round()
        lengths = rounded.square().sum(dim=1).clamp(min=1).sqrt()
        return _as_bytes(codes.float()) @ _as_bytes(rounded).transpose(0, 1) / lengths


def with_int8_products(module: nn.Module) -> nn.Module:
    """A copy in which each `CodeProduct` rounds its queries to bytes too. Cosines move in the fourth place."""
    module = copy.deepcopy(module)
    for part in module.modules():
        if isinstance(part, CodeProduct):
            part.in_int8 = True
    return module
