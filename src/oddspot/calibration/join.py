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

    def __call__(self, values: Any) -> Any:
        # Operators alone, so that it runs on numbers and arrays here, and on tensors in an export.
        excess = values - self.offset
        return self.gain * (excess + abs(excess)) / 2


def joined(values: Mapping[str, Any], scales: Mapping[str, Scale]) -> Any:
    """The sum of the cues' scores, or of their maps, each on its scale."""
    return sum(scale(values[name]) for name, scale in scales.items())


def loudest(scores: Mapping[str, Any], scales: Mapping[str, Scale]) -> str:
    """The cue that adds most beyond what it does for a good image."""
    return max(scales, key=lambda name: scales[name](scores[name]) - scales[name].usual)
