"""A PyTorch module that is built only if its graph is not cached."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class ModuleSpec:
    """Specs with equal keys build equal modules."""

    key: str
    build: "Callable[[], nn.Module]"

    @classmethod
    def named(cls, module: str, name: str) -> "ModuleSpec":
        """For a class that takes no arguments. Its module is not imported until it is built."""
        return cls(f"{module}.{name}", lambda: getattr(import_module(module), name)())
