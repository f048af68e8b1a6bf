"""What a cue is.

A cue's file imports PyTorch only inside `measure`, which runs once, to be traced. From then on the cached
graph runs in its place, and a new process is spared the seconds that importing PyTorch takes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from oddspot.calibration.join import Scale
from oddspot.config.options import Options
from oddspot.images.transforms.pose import Pose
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


class AreaCue(Cue[Options]):
    """A cue that looks at the pixels of a whole frame or zone, where the others look at one tile's tokens.

    Its `seen` holds the `picture`, its registration, what its `describer` made of it, and the same for each
    reference under names that start with `known_`. Its score is in deviations: about 1 or less where nothing differs
    but noise and light.
    """

    # A module that makes what the cue keeps of each picture. Cues that name the same one share its work.
    describer: ClassVar[ModuleSpec | None] = None
    # Whether it is the reason whenever it alone would reject, since it makes other cues fire too.
    explains_others: ClassVar[bool] = False
    # What its left-out score is taken to be when there is one reference, if that can be known.
    of_a_lone_reference: ClassVar[tuple[float, ...]] = ()

    @abstractmethod
    def suits(self, pose: Pose) -> bool:
        """Whether it can work on parts that lie this way."""
