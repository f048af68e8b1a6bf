"""A PyTorch module that is built only if its graph is not cached."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class ModuleSpec:
    """Specs with equal keys build equal modules."""

    key: str
    build: "Callable[[], nn.Module]"
