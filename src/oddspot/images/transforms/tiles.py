"""Cuts a large picture into overlapping tiles, and joins their maps without seams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from oddspot.images.transforms.resize import Size

OVERLAP_PATCHES = 3


@dataclass(frozen=True)
class Tile:
    top: int
    left: int
    height: int
    width: int

    def of(self, values: np.ndarray, pixels_to_a_cell: int = 1) -> np.ndarray:
        top, left = self.top // pixels_to_a_cell, self.left // pixels_to_a_cell
        return values[top : top + self.height // pixels_to_a_cell, left : left + self.width // pixels_to_a_cell]


def _starts(length: int, side: int, patch: int) -> list[int]:
    if length <= side:
        return [0]
    stride = max(patch, side - OVERLAP_PATCHES * patch)
    count = math.ceil((length - side) / stride) + 1
    return [patch * round(start) for start in np.linspace(0, (length - side) // patch, count)]


def cut(size: Size, tile: Size, patch: int) -> list[Tile]:
    """Tiles of one size that cover the picture and start on patch borders."""
    starts = (_starts(length, side, patch) for length, side in zip(size, tile, strict=True))
    return [Tile(top, left, min(size[0], tile[0]), min(size[1], tile[1])) for top, left in product(*starts)]


def _ramp(cells: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(cells), np.arange(cells)[::-1])
    return np.minimum(from_edge + 0.5, OVERLAP_PATCHES).astype(np.float32)


def stitch(grids: Sequence[np.ndarray], tiles: Sequence[Tile], size: Size, patch: int) -> np.ndarray:
    """Each tile fades out towards its edges, where it sees least context."""
    if len(grids) == 1:
        return grids[0]
    total, weights = np.zeros((2, size[0] // patch, size[1] // patch), np.float32)
    for grid, tile in zip(grids, tiles, strict=True):
        weight = np.outer(_ramp(grid.shape[0]), _ramp(grid.shape[1]))
        tile.of(total, patch)[...] += weight * grid
        tile.of(weights, patch)[...] += weight
    return total / weights
