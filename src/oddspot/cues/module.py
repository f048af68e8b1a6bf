"""A cue in the form that can be traced."""

from typing import Any

from torch import Tensor, nn

from oddspot.cues.base import Cue, Tensors


class CueModule(nn.Module):
    """Gives `map`, in the grid's shape, and `score`, of shape (1)."""

    def __init__(self, cue: Cue[Any]) -> None:
        super().__init__()
        self.cue = cue

    def forward(self, seen: Tensors) -> dict[str, Tensor]:
        values, score = self.cue.measure(seen)
        return {"map": values.reshape_as(seen["grid"]), "score": score.reshape(1)}
