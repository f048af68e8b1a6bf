"""What a cue is.

A cue's file imports PyTorch only inside `measure`, which runs once, to be traced. From then on the cached
graph runs in its place, and a new process is spared the seconds that importing PyTorch takes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from oddspot.calibration.join import Scale
from oddspot.config.options import Options
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import Tensor, nn

OptionsType = TypeVar("OptionsType", bound=Options)
Tensors = Mapping[str, "Tensor"]


class Cue(ABC, Generic[OptionsType]):
    """One named reason to find a picture odd."""

    # What a user is told when this cue raises the alarm.
    reason: ClassVar[str]
    # The methods that give what it reads, by the type of their options.
    needs: ClassVar[type[Options]] = Options

    def __init__(self, options: OptionsType) -> None:
        self.options = options

    @abstractmethod
    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        """A map with a value for each cell of `seen["grid"]`, and one score in the same units.

        `seen` holds the picture's features and its matches with the references.
        """

    def pinned_scale(self) -> Scale | None:
        """The scale that the options fix. With None it comes from the references' left-out scores."""
        return None

    def spec(self) -> ModuleSpec:
        """`measure` as a module for the runtime."""

        def build() -> "nn.Module":
            from oddspot.cues.module import CueModule

            return CueModule(self)

        return ModuleSpec(f"cue {type(self).__name__} {self.key()}", build)

    def key(self) -> object:
        """The options that `measure` reads. They become constants of its graph."""
        return ()
