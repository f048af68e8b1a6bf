"""How good patches vary. A direction counts for more where they vary less (linear discriminant analysis)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddspot.cues.known_defects.examples import TINY, Compared, Example
from oddspot.support.sampling import evenly

# References are left out in this many groups. Good example `i` is in fold `i % FOLDS`.
FOLDS = 4
MOST_PICTURES_IN_A_FOLD = 16


@dataclass(frozen=True)
class Background:
    """Good patches' mean features, and their covariance with its mean eigenvalue added to the diagonal."""

    mean: np.ndarray
    covariance: np.ndarray

    def directions(self, offsets: np.ndarray) -> np.ndarray:
        """For each row of offsets from the mean, the direction that best tells it from good patches."""
        return np.linalg.solve(self.covariance, offsets.T).T.astype(np.float32)

    def whitening(self) -> np.ndarray:
        """The matrix, applied from the right, after which the covariance is the identity."""
        return np.linalg.inv(np.linalg.cholesky(self.covariance)).T.astype(np.float32)


@dataclass(frozen=True)
class Backgrounds:
    """The background of all good examples, and of all but each fold."""

    whole: Background
    without: list[Background]
    # The pictures that they were measured on, by fold.
    sample: list[list[Compared]]

    @classmethod
    def fit(cls, good: Sequence[Example]) -> "Backgrounds":
        """From a bounded sample of the good examples' pictures."""
        folds = [[p for example in good[fold::FOLDS] for p in example] for fold in range(min(FOLDS, len(good)))]
        sample = [[fold[i] for i in evenly(len(fold), MOST_PICTURES_IN_A_FOLD)] for fold in folds]
        moments = [_moments(pictures) for pictures in sample]
        total = np.sum(moments, axis=0)
        # A lone example cannot be left out.
        return cls(
            _background(total), [_background(total - own if len(good) > 1 else total) for own in moments], sample
        )

    def maps(self) -> np.ndarray:
        """The sample's map values, end to end."""
        return np.concatenate([picture.map for fold in self.sample for picture in fold])


def _moments(pictures: Sequence[Compared]) -> np.ndarray:
    """Sums of products of the features and a final 1, so that the last row holds their sums and their count."""
    rows = np.concatenate([picture.features() for picture in pictures])
    rows = np.pad(rows, [(0, 0), (0, 1)], constant_values=1)
    return np.asarray(rows.T @ rows, np.float64)


def _background(moments: np.ndarray) -> Background:
    means = moments[:-1] / moments[-1, -1]
    mean = means[:, -1]
    covariance = means[:, :-1] - np.outer(mean, mean)
    ridge = max(np.trace(covariance) / len(mean), 1000 * TINY)
    return Background(mean.astype(np.float32), covariance + ridge * np.eye(len(mean)))
