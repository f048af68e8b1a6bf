"""An input after the cues have measured it, and before any verdict. These records can cross to another process."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oddspot.images.inputs import Source
from oddspot.images.transforms.resize import Size
from oddspot.runtime import Arrays

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry


@dataclass(frozen=True)
class TileScores:
    """One tile, or a whole picture. Maps, `view` and `cell` are (rows, columns)."""

    # By cue, each in its own units.
    maps: dict[str, np.ndarray]
    scores: dict[str, float]
    embedding: np.ndarray
    # Where a reference shows each patch best: a row of the state's `views`, and a cell of that view.
    view: np.ndarray
    cell: np.ndarray
    # Kept only for a batch that is scored again.
    features: Arrays | None = None


@dataclass(frozen=True)
class ScoredFrame:
    """One image, or one slice of a volume. An empty slice has no tiles."""

    path: str | None
    size: Size
    # As the method saw it, in 8 bits.
    picture: np.ndarray
    tiles: list[TileScores]
    # Such as "too dark".
    fault: str | None = None


@dataclass(frozen=True)
class ScoredInput:
    """One image or volume, or why it could not be scored."""

    path: str | None
    frames: list[ScoredFrame]
    source: Source | None = None
    geometry: "Geometry | None" = None
    error: str | None = None
