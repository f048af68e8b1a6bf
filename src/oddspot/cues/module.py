"""Cues in the form that can be traced."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from oddspot.cues.base import Cue, Tensors


class CuesModule(nn.Module):
    """For each cue gives `NAME.map`, in the grid's shape, and `NAME.score`, of shape (1)."""

    def __init__(self, cues: Mapping[str, Cue[Any]]) -> None:
        super().__init__()
        self.cues = cues

    def forward(self, seen: Tensors) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for name, cue in self.cues.items():
            values, score = cue.measure(seen)
            found |= {f"{name}.map": values.reshape_as(seen["grid"]), f"{name}.score": score.reshape(1)}
        return found
