"""The oddest patches of each bad example that the other cues do not surely catch, so that it never passes again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspot.cues.known_defects.background import FOLDS, Background, Backgrounds
from oddspot.cues.known_defects.examples import TINY, Compared, Example, highest
from oddspot.cues.known_defects.joining import trust
from oddspot.support.record import ArrayRecord

# A good image often holds one patch like a faint defect's, and seldom all of these.
MOST_PATCHES, FEWEST_PATCHES = 12, 4
# Each patch costs a dot product with every patch of every image, so many examples share this number.
PATCH_BUDGET = 256
# Likeness is 0 for a usual good image and 1 for the example. It counts from the first of these with very many
# good examples, from the second with very few, and never from below the likest good example.
COUNTS_FROM = 0.25, 0.5
# Another photo of the example is about half like it, so the whole lift is given this far up from there.
LIFTED_AT = 0.25
# An example that a good one is this much like cannot be told from it.
TOO_LIKE_GOOD = 0.9


@dataclass(frozen=True, kw_only=True)
class Memory(ArrayRecord):
    """Its score is in the units of the joined score, and is 0 for an image like none of the examples."""

    # (remembered + 1, patches, features) and (remembered + 1,).
    directions: np.ndarray
    biases: np.ndarray

    def measure(self, picture: Compared) -> tuple[Any, Any]:
        """How much the picture looks like any one remembered example. The map puts that on the patches that match."""
        matches = _matches(picture, self.directions) + self.biases[:, None]
        score, values = highest(matches).mean(1).max(), highest(matches.reshape(matches.shape[0], -1).T)
        return score * values / (values.max() + TINY), score


def _matches(picture: Compared, directions: Any) -> Any:
    """(the picture's patches, examples, their patches)."""
    examples, patches, width = directions.shape
    return picture.projected(directions.reshape(-1, width).T).reshape(picture.map.shape[0], examples, patches)


def _likeness(example: Example, directions: np.ndarray) -> np.ndarray:
    """For each remembered example: the mean over its patches of their best matches in one picture."""
    return np.max([highest(_matches(picture, directions)).mean(1) for picture in example], axis=0)


def _oddest(picture: Compared, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count, features), those within the mask first, and a weight for each with a mean of 1.

    A small defect has few patches, and the rest would remember the photo and not the defect. A picture with too few
    patches repeats them.
    """
    chosen = np.resize(np.lexsort([-picture.map, -picture.defect_weights()]), count)
    weights = picture.map[chosen] - picture.map[chosen].min() + TINY
    return picture.features()[chosen], weights / weights.mean()


def learn_memory(
    good: Sequence[Example], bad: Sequence[Compared], lifts: np.ndarray, backgrounds: Backgrounds
) -> Memory:
    """`bad` are the pictures that show the defects, and `lifts` is what each needs to be surely flagged."""
    needy, width = np.flatnonzero(lifts > 0), len(backgrounds.whole.mean)
    count = int(np.clip(PATCH_BUDGET // max(1, len(needy)), FEWEST_PATCHES, MOST_PATCHES))
    oddest = [_oddest(bad[index], count) for index in needy.tolist()]
    patches, weights = (
        np.reshape([one[0] for one in oddest], (-1, width)),
        np.reshape([one[1] for one in oddest], (-1, count, 1)),
    )

    def matcher(background: Background) -> tuple[np.ndarray, np.ndarray]:
        """Directions and biases by which the mean good patch matches 0, and each patch matches itself 1."""
        offsets = patches - background.mean
        directions = background.directions(offsets)
        directions /= (directions * offsets).sum(axis=1, keepdims=True).clip(min=TINY)
        directions = directions.reshape(len(needy), count, width) * weights
        return directions, -(directions @ background.mean).mean(axis=1)

    folds = [matcher(background) for background in backgrounds.without]
    of_good = np.array([_likeness(e, folds[i % FOLDS][0]) + folds[i % FOLDS][1] for i, e in enumerate(good)])
    usual, least = of_good.mean(axis=0), np.interp(trust(len(good)), [0, 1], COUNTS_FROM[::-1])
    starts = np.maximum(usual + least * (1 - usual), of_good.max(axis=0))
    kept = starts < TOO_LIKE_GOOD
    gains = lifts[needy][kept] / (LIFTED_AT * (1 - starts[kept]))
    directions, biases = matcher(backgrounds.whole)
    # A last example of zeros keeps the score from going below 0, and the arrays from being empty.
    directions = np.pad(directions[kept] * gains[:, None, None], [(0, 1), (0, 0), (0, 0)])
    biases = np.pad((biases - starts)[kept] * gains, (0, 1))
    return Memory(directions=directions.astype(np.float32), biases=biases.astype(np.float32))
