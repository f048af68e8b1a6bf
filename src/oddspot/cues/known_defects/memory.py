"""A direction for each bad example that the other cues do not surely catch, so that it is never passed again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspot.cues.known_defects.background import FOLDS, Background, Backgrounds
from oddspot.cues.known_defects.examples import TINY, Compared, Example, mean_of_highest
from oddspot.support.record import ArrayRecord

MATCHING_PATCHES = 3
# Likeness runs from 0 for a usual good image to 1 for the example. It counts from here, or from the likest good image.
COUNTS_FROM = 0.5
# An example that a good image resembles this much cannot be told from it.
TOO_LIKE_GOOD = 0.95


@dataclass(frozen=True, kw_only=True)
class Memory(ArrayRecord):
    """Its score is in the units of the joined score, and is 0 for an image like none of the examples."""

    # (features, remembered + 1) and (remembered + 1,).
    directions: np.ndarray
    biases: np.ndarray

    def measure(self, picture: Compared) -> tuple[Any, Any]:
        """A map and a score: how much the picture looks like any one remembered example."""
        matches = picture.projected(self.directions) + self.biases
        return mean_of_highest(matches.T, 1), mean_of_highest(matches, MATCHING_PATCHES).max()


def _matches(example: Example, directions: np.ndarray) -> np.ndarray:
    return np.max([mean_of_highest(picture.projected(directions.T), MATCHING_PATCHES) for picture in example], axis=0)


def learn_memory(
    good: Sequence[Example], bad: Sequence[Compared], defects: np.ndarray, lifts: np.ndarray, backgrounds: Backgrounds
) -> Memory:
    """`bad` are the pictures that show the defects. Each is raised by twice its lift."""
    needy = np.flatnonzero(lifts > 0).tolist()

    def matcher(background: Background) -> tuple[np.ndarray, np.ndarray]:
        """Directions and biases by which the mean good patch matches 0, and each example matches itself 1."""
        directions = background.directions(defects[needy] - background.mean)
        zeros = directions @ background.mean
        own = [mean_of_highest(bad[i].projected(d), MATCHING_PATCHES) for i, d in zip(needy, directions, strict=True)]
        scales = 1 / (np.array(own, np.float32) - zeros).clip(min=TINY)
        return directions * scales[:, None], -zeros * scales

    folds = [matcher(background) for background in backgrounds.without]
    of_good = np.array([_matches(e, folds[i % FOLDS][0]) + folds[i % FOLDS][1] for i, e in enumerate(good)])
    usual = of_good.mean(axis=0)
    starts = np.maximum(usual + COUNTS_FROM * (1 - usual), of_good.max(axis=0))
    kept = starts < usual + TOO_LIKE_GOOD * (1 - usual)
    # Another photo of the defect matches less well, so the whole lift is given half way up.
    gains = 2 * lifts[needy][kept] / (1 - starts[kept])
    directions, biases = matcher(backgrounds.whole)
    # A last row of zeros keeps the score from going below 0, and the arrays from being empty.
    directions = np.pad(directions[kept] * gains[:, None], [(0, 1), (0, 0)])
    biases = np.pad((biases - starts)[kept] * gains, (0, 1))
    return Memory(directions=directions.T.astype(np.float32, order="C"), biases=biases.astype(np.float32))
