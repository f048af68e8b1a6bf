"""An input after the cues have measured it, and before any verdict. These records can cross to another process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from oddspot.cues.known_defects.naming import Likeness
from oddspot.images.inputs import Source
from oddspot.images.scan import Origin, Slide
from oddspot.images.transforms.resize import Size
from oddspot.images.transforms.tiles import Tile
from oddspot.runtime import Arrays

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry


@dataclass(frozen=True, kw_only=True)
class TileScores:
    """One tile, or a whole picture. Maps, `view` and `cell` are (rows, columns)."""

    # Its area's number, and its place there.
    area: int
    place: Tile
    # By cue, each in its own units.
    maps: dict[str, np.ndarray]
    scores: dict[str, float]
    embedding: np.ndarray
    # Where a reference shows each patch best: a row of the state's `views`, and a cell of that view.
    view: np.ndarray
    cell: np.ndarray
    # The bad example that it is most like, if the model has any.
    likeness: Likeness | None = None
    # Each patch's token, and that less its nearest in the bank. They go once the known defects have been looked for.
    patches: tuple[np.ndarray, np.ndarray] | None = None
    # Kept only for a batch that is scored again.
    features: Arrays | None = None


@dataclass(frozen=True)
class ShownArea:
    """An area as the method saw it, in 8 bits, and for a zone the motion from it to the frame."""

    picture: np.ndarray
    placement: np.ndarray | None


@dataclass(frozen=True)
class ScoredFrame:
    """One image, or one slice of a volume. An empty slice has no areas and no tiles."""

    path: str | None
    size: Size
    # The whole frame, small and in 8 bits.
    picture: np.ndarray
    areas: list[ShownArea] = field(default_factory=list)
    tiles: list[TileScores] = field(default_factory=list)
    # Such as "too dark".
    fault: str | None = None
    # Whether a reference shows the same subject as this slice's scan.
    is_followed_up: bool = False
    # Then a small map of what is new since, if anything is. Above 1 it is more than chance.
    change: np.ndarray | None = None


@dataclass(frozen=True)
class ScoredInput:
    """One image or volume, or why it could not be scored."""

    path: str | None
    frames: list[ScoredFrame]
    source: Source | None = None
    geometry: "Geometry | None" = None
    # A pixel's height and width in millimetres.
    spacing: tuple[float, float] | None = None
    # What a volume lacks, such as "1 slice is missing".
    problem: str | None = None
    error: str | None = None
    pixel_aspect: float = 1.0
    origins: Sequence[Origin] | None = None
    slide: Slide | None = None
