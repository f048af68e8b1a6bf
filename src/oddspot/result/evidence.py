"""What a frame's result keeps, so that its map, mask and explanation can be made when they are asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oddspot.images.transforms.resize import Size

if TYPE_CHECKING:
    from oddspot.cues.known_defects.naming import Likeness
    from oddspot.images.transforms.tiles import Tile


@dataclass(frozen=True)
class Matches:
    """Where a reference shows each of a tile's patches best: a view of the bank, and a cell of that view."""

    tile: "Tile"
    view: np.ndarray
    cell: np.ndarray
    # The bad example that the tile is most like.
    likeness: "Likeness | None"
    # The frame or zone that it was cut from, and for a zone the motion from it to the frame.
    picture: np.ndarray
    placement: np.ndarray | None


@dataclass(frozen=True)
class Evidence:
    """What a frame's map, mask and explanation are made from, on demand."""

    size: Size
    grid: np.ndarray
    # The frame as the method saw it, in 8 bits.
    picture: np.ndarray
    matches: list[Matches]
    map_floor: float
    map_ratio: float
    # The frame's pixels to one of the method's patches.
    patch_width: float
    ignored: np.ndarray | None = None
