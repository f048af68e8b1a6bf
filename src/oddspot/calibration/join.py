"""Joins the cues' scores into one, and their maps likewise."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel


class Scale(BaseModel, frozen=True):
    """What a cue adds to the score: `gain` times its excess over `offset`, and nothing below that."""

    gain: float
    offset: float = 0
    # What it adds for a typical good image.
    usual: float = 0
    # False for one that only amplifies the others.
    is_reason: bool = True

    def __call__(self, values: Any) -> Any:
        # Operators alone, so that it runs on numbers and arrays here, and on tensors in an export.
        excess = values - self.offset
        return self.gain * (excess + abs(excess)) / 2


class Join(BaseModel, frozen=True):
    """How the cues of the whole frame, or of one zone, become one score. A cue with no scale here is off."""

    scales: dict[str, Scale]
    # Brings a zone's usual score up to that of the least steady zone, so that one threshold suits them all.
    lift: float = 0

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """The sum of the cues' scores, or of their maps, each on its scale."""
        return self.lift + sum(scale(values[name]) for name, scale in self.scales.items() if name in values)

    def excesses(self, scores: Mapping[str, float]) -> dict[str, float]:
        """What each cue adds beyond what it does for a good image."""
        return {name: scale(scores[name]) - scale.usual for name, scale in self.scales.items() if scale.is_reason}
