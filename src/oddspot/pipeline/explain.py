"""Finds the crop of a reference that shows what a flagged region should have looked like."""

from collections import Counter

import numpy as np

from oddspot.images.transforms.resize import as_bytes
from oddspot.images.transforms.tiles import Tile
from oddspot.images.transforms.turns import turned
from oddspot.pipeline.predictor import Predictor
from oddspot.result import Region, Result

CONTEXT_PATCHES = 2


def _view(predictor: Predictor, view: int) -> np.ndarray:
    model, preprocessor = predictor.model, predictor.preprocessor
    picture, turn = model.state.views[view, :2]
    index, number, tile = model.origins[picture]
    reference = model.references[index]
    whole = preprocessor.picture(reference.frames[number], model.intensity.for_levels(reference.levels))
    return as_bytes(turned(preprocessor.tiles(whole.shape[:2])[tile].of(whole), turn))


def _crop(picture: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Slid inside the picture where it would stick out."""
    top, left = np.minimum(corner, picture.shape[:2] - size).clip(min=0)
    return np.ascontiguousarray(picture[top : top + size[0], left : left + size[1]])


def closest_crop(predictor: Predictor, result: Result, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """A defect matches nothing well, so the healthy patches around it vote on where it lies in a reference."""
    evidence, patch = result.shown, predictor.method.patch
    scale = np.divide(evidence.picture.shape[:2], evidence.size) / patch
    left, top, right, bottom = region.box
    start, end = np.floor(scale * (top, left)).astype(int), np.ceil(scale * (bottom, right)).astype(int)

    def distance(tile: Tile) -> float:
        centre = np.array([tile.top + tile.height / 2, tile.left + tile.width / 2])
        return float(np.abs(centre - patch * (start + end) / 2).sum())

    matches = min(evidence.matches, key=lambda one: distance(one.tile))
    tile = matches.tile
    corner, cells = np.array([tile.top, tile.left]) // patch, np.array(matches.view.shape)
    start = (start - corner - CONTEXT_PATCHES).clip(0, cells - 1)
    end = (end - corner + CONTEXT_PATCHES).clip(start + 1, cells)
    votes: Counter[tuple[int, int, int]] = Counter()
    for row in range(start[0], end[0]):
        for column in range(start[1], end[1]):
            view = int(matches.view[row, column])
            there = divmod(int(matches.cell[row, column]), int(predictor.model.state.views[view, 3]))
            votes[view, there[0] - row, there[1] - column] += 1
    view, down, across = votes.most_common(1)[0][0]
    size = (end - start) * patch
    return (
        _crop(tile.of(evidence.picture), start * patch, size),
        _crop(_view(predictor, view), (start + np.array([down, across])) * patch, size),
    )
