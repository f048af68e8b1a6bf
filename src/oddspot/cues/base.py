"""What a cue is.

A cue's file imports PyTorch only inside `measure`, which runs once, to be traced. From then on the cached
graph runs in its place, and a new process is spared the seconds that importing PyTorch takes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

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


def spec_of(cues: Mapping[str, Cue[Any]]) -> ModuleSpec:
    """These cues as one module for the runtime. Most are so small that starting a graph for each would cost more."""

    def build() -> "nn.Module":
        from oddspot.cues.module import CuesModule

        return CuesModule(cues)

    return ModuleSpec(f"cues {[(name, type(cue).__name__, cue.key()) for name, cue in cues.items()]}", build)


def maps_and_scores(found: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The outputs of that module, by each cue's name."""
    names = [name.removesuffix(".map") for name in found if name.endswith(".map")]
    return {name: found[f"{name}.map"] for name in names}, {name: found[f"{name}.score"] for name in names}
