"""One direction, shared by all bad examples, along which a patch looks like a defect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspot.cues.known_defects.background import FOLDS, Backgrounds
from oddspot.cues.known_defects.examples import TINY, Compared, Example, mean_of_highest
from oddspot.support.record import ArrayRecord

WORST_PATCHES = 6


@dataclass(frozen=True, kw_only=True)
class PatchHead(ArrayRecord):
    """Its map is the projection on `direction` plus the other cues' map, each standardised on good patches."""

    # (features,), (1,) and (1,).
    direction: np.ndarray
    map_weight: np.ndarray
    bias: np.ndarray

    def measure(self, picture: Compared) -> tuple[Any, Any]:
        """A map and a score."""
        values = picture.projected(self.direction) + self.map_weight * picture.map + self.bias
        return values, mean_of_highest(values, WORST_PATCHES)

    def score(self, example: Example) -> float:
        """That of its worst picture."""
        return max(float(self.measure(picture)[1]) for picture in example)


def learn_patch_head(
    good: Sequence[Example], bad: Sequence[Example], defects: np.ndarray, backgrounds: Backgrounds
) -> tuple[PatchHead, np.ndarray, np.ndarray]:
    """The head, and the left-out scores of the good and the bad examples. `defects` is (bad, features)."""
    maps = backgrounds.maps()
    map_weight = 1 / (float(maps.std()) + TINY)

    def normalised(directions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        # A head from fewer examples is longer, and must be on the same scale as the whole one.
        return np.asarray(directions / np.sqrt((directions * offsets).sum(axis=-1, keepdims=True).clip(min=TINY)))

    without_fold = []
    for background in backgrounds.without:
        offset = defects.mean(axis=0) - background.mean
        without_fold.append(normalised(background.directions(offset), offset))
    projections = np.concatenate(
        [
            picture.projected(direction) - background.mean @ direction
            for pictures, background, direction in zip(
                backgrounds.sample, backgrounds.without, without_fold, strict=True
            )
            for picture in pictures
        ]
    )
    scale = 1 / (float(projections.std()) + TINY)
    bias = -scale * float(projections.mean()) - map_weight * float(maps.mean())

    def head(direction: np.ndarray, mean: np.ndarray) -> PatchHead:
        numbers = np.array([[map_weight], [bias - scale * float(direction @ mean)]], np.float32)
        return PatchHead(direction=scale * direction, map_weight=numbers[0], bias=numbers[1])

    # The covariance holds no bad example, so leaving one out is a subtraction.
    mean = backgrounds.whole.mean
    offsets = defects - mean
    directions = backgrounds.whole.directions(offsets)
    without_example = normalised(directions.sum(axis=0) - directions, offsets.sum(axis=0) - offsets)
    fold_heads = [head(d, background.mean) for d, background in zip(without_fold, backgrounds.without, strict=True)]
    return (
        head(normalised(directions.sum(axis=0), offsets.sum(axis=0)), mean),
        np.array([fold_heads[index % FOLDS].score(example) for index, example in enumerate(good)]),
        np.array([head(d, mean).score(example) for d, example in zip(without_example, bad, strict=True)]),
    )
