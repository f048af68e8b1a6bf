"""Which bad example a picture is most like, and so which type of defect it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddspot.cues.known_defects.background import Backgrounds
from oddspot.cues.known_defects.examples import TINY, Compared
from oddspot.support.record import ArrayRecord

# A patch is part of the defect where its map is above this share of good patches'.
USUAL_SHARE = 0.95
# The ridge on the examples' cosines, whose diagonal is 1.
RIDGE = 0.5
# A picture is like no example when it is this many times farther from each than those of one type are from each
# other, or below the cosine that good images reach.
FARTHER, LEAST_LIKENESS = 2.0, 0.15
# Where no type has two examples, nothing shows how far one type spreads. Different types seldom reach this.
LONE_LIKENESS = 0.5


def describe(picture: Compared, usual_map: float) -> np.ndarray:
    """(features,): the mean of the whole defect, where `Compared.focus` gives that of its peak."""
    # A faint defect may not reach the good patches' level, and is then what stands out in its own map.
    level = min(usual_map, float(picture.map.max() + picture.map.mean()) / 2)
    weights = np.maximum(0, picture.map - level) ** 2 + TINY**2
    return np.asarray(picture.product(weights / weights.sum(), picture.features()))


@dataclass(frozen=True)
class Likeness:
    """The closest bad example and its defect's cell, and whether it is close enough to lend its type."""

    example: int
    cell: int
    is_close: bool


@dataclass(frozen=True, kw_only=True)
class Namer(ArrayRecord):
    """Compares descriptions by their cosine after good patches' variation is whitened away."""

    # (1,): the level of the map above which a patch is part of the defect.
    usual_map: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray
    # (examples, features) unit descriptions, and each one's cell, and a number for its type.
    examples: np.ndarray
    cells: np.ndarray
    types: np.ndarray
    # (examples, examples): cosines to a vote for each example's type.
    votes: np.ndarray
    # (1,)
    least_cosine: np.ndarray

    @classmethod
    def fit(cls, pictures: Sequence[Compared], types: Sequence[str | None], backgrounds: Backgrounds) -> "Namer":
        """From the picture that shows each bad example's defect, and its type if it has one."""
        usual_map = float(np.quantile(backgrounds.maps(), USUAL_SHARE))
        mean, whitening = backgrounds.whole.mean, backgrounds.whole.whitening()
        examples = _unit((np.stack([describe(picture, usual_map) for picture in pictures]) - mean) @ whitening)
        cosines, identity = examples @ examples.T, np.eye(len(examples))
        same_type = np.array([[one == other for other in types] for one in types])
        # Ridge regression discounts what all defects share, and keeps a large type from outvoting a small one.
        votes = np.linalg.solve(cosines + RIDGE * identity, same_type.astype(np.float64)).astype(np.float32)
        siblings = same_type & (identity == 0)
        closest = np.where(siblings, cosines, -1).max(axis=1)[siblings.any(axis=1)]
        least = max(LEAST_LIKENESS, 1 - FARTHER * (1 - float(np.median(closest)))) if len(closest) else LONE_LIKENESS
        return cls(
            usual_map=np.array([usual_map]),
            mean=mean,
            whitening=whitening,
            examples=examples,
            cells=np.array([picture.defect_weights().argmax() for picture in pictures]),
            types=same_type.argmax(axis=1),
            votes=votes,
            least_cosine=np.array([least]),
        )

    def likeness(self, picture: Compared) -> Likeness:
        """Which example's defect the picture's is most like."""
        whitened = picture.product(describe(picture, self.usual_map.item()) - self.mean, self.whitening)
        cosines = picture.product(self.examples, _unit(whitened))
        if is_close := bool(cosines.max() > self.least_cosine[0]):
            # The example that is shown should be of the type that is named.
            cosines = np.where(self.types == self.types[(cosines @ self.votes).argmax()], cosines, -2)
        closest = int(cosines.argmax())
        return Likeness(closest, int(self.cells[closest]), is_close)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=TINY))
