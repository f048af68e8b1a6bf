"""Pictures that have been compared with the references: what the heads learn from, and what they score.

What scoring needs is written with operators alone, so that it runs on arrays here and on tensors in an export.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# A patch's weight grows by e to this power for each standard deviation of the picture's own map.
FOCUS = 1.5
TINY = 1e-9


@dataclass(frozen=True)
class Compared:
    """A frame, tile, zone or slice. A reference's own views are left out of its comparison."""

    # (patches, width): unit tokens, and each less its nearest reference patch.
    tokens: Any
    residuals: Any
    # (patches,) and the score, from the other cues.
    map: Any
    score: Any
    # (patches,): the share of each patch that a mask marks as the defect.
    mask: np.ndarray | None = None
    # What does `left @ right` for it.
    product: Callable[[Any, Any], Any] = operator.matmul

    def features(self) -> np.ndarray:
        """(patches, 2 * width): what each patch shows, and how that differs from normal."""
        return np.concatenate([self.tokens, self.residuals], axis=1, dtype=np.float32)

    def projected(self, directions: Any) -> Any:
        """`features() @ directions`, without putting the features together."""
        width = self.tokens.shape[1]
        return self.product(self.tokens, directions[:width]) + self.product(self.residuals, directions[width:])

    def _oddness(self) -> Any:
        deviation = ((self.map - self.map.mean()) ** 2).mean() ** 0.5
        return FOCUS * (self.map - self.map.max()) / (deviation + TINY)

    def focus(self) -> Any:
        """(patches,) weights that lie on the oddest patches. The oddest of all has 1."""
        return math.e ** self._oddness()

    @property
    def is_marked(self) -> bool:
        """Whether a mask shows a defect in it."""
        return self.mask is not None and bool(self.mask.any())

    def defect_weights(self) -> np.ndarray:
        """`focus`, within the mask if there is one, and summing to 1."""
        weights = np.exp(self._oddness().astype(np.float64)) * (self.mask if self.is_marked else 1)
        return (weights / weights.sum()).astype(np.float32)


# The pictures of one input, which are left out together.
Example = Sequence[Compared]


def defective(example: Example) -> int:
    """Which picture most likely shows a bad example's defect. The others are mostly free of it."""
    return max(range(len(example)), key=lambda index: (example[index].is_marked, example[index].score))


def highest(values: Any) -> Any:
    """Along the first axis. This and sorting are the steps that arrays and tensors do not spell alike."""
    return values.max(axis=0) if isinstance(values, np.ndarray) else values.amax(dim=0)


def mean_of_highest(values: Any, count: int) -> Any:
    """Of a vector."""
    return (np.sort(values) if isinstance(values, np.ndarray) else values.sort().values)[-count:].mean()
