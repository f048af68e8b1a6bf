"""What a method hands to the runtime, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import nn

Arrays = dict[str, np.ndarray]

# Takes the arrays that it needs by name and ignores the rest. Safe to call from many threads.
Graph = Callable[[Mapping[str, np.ndarray]], Arrays]


@dataclass(frozen=True)
class Blueprint:
    """A module from a dict of tensors to a dict of tensors, and inputs to trace it with.

    No size may be fixed in the trace, since one conversion serves every image shape and bank.
    An encoder takes `pixels` alone, and each of its outputs has the batch as its first axis.
    """

    module: "nn.Module"
    example: Mapping[str, np.ndarray]
