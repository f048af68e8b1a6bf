"""Typed arrays that can still go into a graph or a file by name."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Each name after the prefix and a dot."""
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `prefixed`, passing over all other names."""
    return {name[len(prefix) + 1 :]: values for name, values in arrays.items() if name.startswith(f"{prefix}.")}


@dataclass(frozen=True, kw_only=True)
class ArrayRecord:
    """Every field of a subclass is an array, another such record, or None for a part that is switched off."""

    def arrays(self) -> dict[str, np.ndarray]:
        """By field name. Those of an inner record come after its name and a dot."""
        flat: dict[str, np.ndarray] = {}
        for name, value in vars(self).items():
            if isinstance(value, ArrayRecord):
                flat |= prefixed(name, value.arrays())
            elif value is not None:
                flat[name] = value
        return flat

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The reverse of `arrays`."""
        inner = {
            one.name: one.type.from_arrays(under(one.name, arrays))
            for one in fields(cls)
            if isinstance(one.type, type) and issubclass(one.type, ArrayRecord)
        }
        return cls(**{name: values for name, values in arrays.items() if "." not in name}, **inner)
