"""Turns a blueprint into the flat, traced module that converters take."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from oddspot.runtime.graph import Blueprint


def tensors(arrays: Mapping[str, np.ndarray], device: str = "cpu") -> dict[str, Tensor]:
    """Copies of the arrays as tensors, under the same names."""
    return {name: torch.tensor(np.asarray(values, order="C"), device=device) for name, values in arrays.items()}


class _Watched(dict[str, Tensor]):
    """Notes which inputs a module reads. A converter drops the others, which would shift the names of the rest."""

    def __init__(self, values: dict[str, Tensor]) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Tensor:
        self.read.add(name)
        return super().__getitem__(name)


class _Positional(nn.Module):
    """A module on dicts as one on plain tuples of tensors, which is all that tracing can follow."""

    def __init__(self, module: nn.Module, inputs: list[str]) -> None:
        super().__init__()
        self.module, self.inputs = module, inputs

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.module(dict(zip(self.inputs, values, strict=True))).values())


@dataclass(frozen=True)
class Trace:
    """A traced module, with its example inputs and the names of its outputs, both in its order."""

    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str]


@torch.no_grad()
def trace(blueprint: Blueprint) -> Trace:
    """The trace takes only those of the example's tensors that the module reads."""
    example = _Watched(tensors(blueprint.example))
    outputs = list(blueprint.module.eval()(example))
    inputs = {name: example[name] for name in sorted(example.read)}
    # The tracer warns of each size that it fixes, such as a width, where that is meant.
    with warnings.catch_warnings(action="ignore"):
        flat = _Positional(blueprint.module, list(inputs)).eval()
        return Trace(torch.jit.trace(flat, tuple(inputs.values()), check_trace=False), inputs, outputs)
