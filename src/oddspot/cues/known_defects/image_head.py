"""One direction along which a picture as a whole looks like the bad examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspot.cues.known_defects.examples import TINY, Compared, Example, defective
from oddspot.support.record import ArrayRecord
from oddspot.support.sampling import evenly

MOST_GOOD_PICTURES = 256
# Up to this many examples of a side are left out one at a time, and more in this many groups.
MOST_FOLDS = 32


def summary(picture: Compared) -> tuple[Any, Any]:
    """The mean token, and that of the oddest patches."""
    focus = picture.focus()
    return picture.tokens.mean(0), picture.product(focus, picture.tokens) / focus.sum()


@dataclass(frozen=True, kw_only=True)
class ImageHead(ArrayRecord):
    """Scores the good examples' mean summary 0, and the bad examples' 1."""

    # (2, width) and (1,).
    direction: np.ndarray
    bias: np.ndarray

    def of_summary(self, summary: Any) -> Any:
        """One picture's score."""
        return (summary[0] * self.direction[0] + summary[1] * self.direction[1]).sum() + self.bias[0]

    def measure(self, picture: Compared) -> tuple[Any, Any]:
        """A map and a score. The map puts the score on the oddest patches."""
        score = self.of_summary(summary(picture))
        return score * picture.focus(), score

    def score(self, example: Example) -> float:
        """That of its worst picture."""
        return max(float(self.of_summary(summary(picture))) for picture in example)


def _discriminant(good: np.ndarray, bad: np.ndarray, scales: np.ndarray) -> ImageHead:
    """Fisher's discriminant, solved among the pictures because they are fewer than the features."""
    if not len(good) or not len(bad):
        return ImageHead(direction=np.zeros(good.shape[1:], np.float32), bias=np.zeros(1, np.float32))
    centre, gap = good.mean(axis=0), bad.mean(axis=0) - good.mean(axis=0)
    rows = (np.concatenate([good - centre, bad - bad.mean(axis=0)]) * scales).reshape(len(good) + len(bad), -1)
    products, scaled_gap = rows @ rows.T, (gap * scales).ravel()
    ridge = max(np.trace(products) / len(rows), TINY)
    explained = rows.T @ np.linalg.solve(products + ridge * np.eye(len(rows)), rows @ scaled_gap)
    direction = (scaled_gap - explained).reshape(gap.shape) * scales
    direction /= max((direction * gap).sum(), TINY)
    return ImageHead(direction=direction.astype(np.float32), bias=np.array([-(direction * centre).sum()], np.float32))


def learn_image_head(good: Sequence[Example], bad: Sequence[Example]) -> tuple[ImageHead, np.ndarray, np.ndarray]:
    """The head, and the left-out scores of the good and the bad examples."""
    of_good, of_bad = (
        [np.array([summary(picture) for picture in example]) for example in side] for side in (good, bad)
    )
    owners = np.repeat(np.arange(len(good)), [len(example) for example in good])
    chosen = evenly(len(owners), MOST_GOOD_PICTURES)
    negatives, good_folds = np.concatenate(of_good)[chosen], owners[chosen] % MOST_FOLDS
    positives, bad_folds = (
        np.stack([own[defective(example)] for own, example in zip(of_bad, bad, strict=True)]),
        np.arange(len(bad)) % MOST_FOLDS,
    )
    # The mean token varies far less than the oddest patches' does, and would otherwise count for nothing.
    scales = 1 / np.sqrt(negatives.var(axis=0).sum(axis=1, keepdims=True).clip(min=TINY))

    def left_out(heads: list[ImageHead], side: list[np.ndarray]) -> np.ndarray:
        return np.array([max(map(heads[index % MOST_FOLDS].of_summary, own)) for index, own in enumerate(side)])

    without_good = [
        _discriminant(negatives[good_folds != f], positives, scales) for f in range(min(len(good), MOST_FOLDS))
    ]
    without_bad = [
        _discriminant(negatives, positives[bad_folds != f], scales) for f in range(min(len(bad), MOST_FOLDS))
    ]
    return _discriminant(negatives, positives, scales), left_out(without_good, of_good), left_out(without_bad, of_bad)
