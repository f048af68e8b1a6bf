"""Typed arrays that can still go into a graph or a file by name."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class ArrayRecord:
    """Every field of a subclass is an array, or None for a part that is switched off."""

    def arrays(self) -> dict[str, np.ndarray]:
        """By field name. `cls(**arrays)` gives the record back."""
        return {name: values for name, values in vars(self).items() if values is not None}
