"""Finds the crops that explain a flagged region: what it should have looked like, and the defect that it is like."""

from collections import Counter

import numpy as np

from oddspot.images.transforms.motion import STILL, box_around, inverse, onto_box, then
from oddspot.images.transforms.resize import as_bytes
from oddspot.images.transforms.turns import turned
from oddspot.model.examples import Example, unique_names
from oddspot.pipeline.predictor import Predictor
from oddspot.result import Matches, Region, Result

CONTEXT_PATCHES = 2


def _tile_picture(predictor: Predictor, examples: list[Example], origin: np.ndarray) -> np.ndarray:
    """One of the pictures that the model learned from, made again."""
    index, number, tile, area = origin
    areas = predictor.divider.areas(predictor.picture_of(examples[index], number), examples[index].size)
    return as_bytes(areas[area].tiles[tile].of(areas[area].picture))


def _crop(picture: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Slid inside the picture where it would stick out."""
    top, left = np.minimum(corner, picture.shape[:2] - size).clip(min=0)
    return np.ascontiguousarray(picture[top : top + size[0], left : left + size[1]])


def _surroundings(result: Result, region: Region) -> tuple[Matches, np.ndarray, np.ndarray]:
    """The tile nearest to a region, and the first and last cells around the region there."""
    to_region = onto_box(region.box, result.shown.size)

    def in_tile(matches: Matches) -> np.ndarray:
        """The motion from the region to this tile."""
        tile, placement = matches.tile, STILL if matches.placement is None else matches.placement
        box = (tile.left, tile.top, tile.left + tile.width, tile.top + tile.height)
        return then(to_region, inverse(then(onto_box(box, matches.picture.shape), placement)))

    matches = min(result.shown.matches, key=lambda matches: np.abs(in_tile(matches)[:, 2]).max())
    left, top, right, bottom = box_around(in_tile(matches), matches.view.shape, CONTEXT_PATCHES)
    return matches, np.array([top, left]), np.array([bottom, right])


def closest_crop(predictor: Predictor, result: Result, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """A defect matches nothing well, so the healthy patches around it vote on where it lies in a reference."""
    model, patch = predictor.model, predictor.method.patch
    matches, start, end = _surroundings(result, region)
    votes: Counter[tuple[int, int, int]] = Counter()
    for row in range(start[0], end[0]):
        for column in range(start[1], end[1]):
            view = int(matches.view[row, column])
            there = divmod(int(matches.cell[row, column]), int(model.state.views[view, 3]))
            votes[view, there[0] - row, there[1] - column] += 1
    view, down, across = votes.most_common(1)[0][0]
    picture, turn = model.state.views[view, :2]
    reference = turned(_tile_picture(predictor, model.references, model.origins[picture]), turn)
    size = (end - start) * patch
    return (
        _crop(matches.tile.of(matches.picture), start * patch, size),
        _crop(reference, (start + np.array([down, across])) * patch, size),
    )


def closest_bad(predictor: Predictor, result: Result, region: Region) -> tuple[str, np.ndarray] | None:
    """The name of the bad example that is most like a region, and a crop around its defect."""
    model, patch = predictor.model, predictor.method.patch
    matches, start, end = _surroundings(result, region)
    if not model.abnormal or not (likeness := matches.likeness):
        return None
    picture = _tile_picture(predictor, model.bad, model.abnormal.origins[likeness.example])
    centre, size = (np.array(divmod(likeness.cell, picture.shape[1] // patch)) + 0.5) * patch, (end - start) * patch
    name = unique_names([*model.references, *model.bad])[len(model.references) + likeness.example]
    return name, _crop(picture, (centre - size / 2).astype(int), size)
