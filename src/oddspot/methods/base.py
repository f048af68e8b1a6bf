"""What the pipeline asks of a method. Imports no PyTorch: modules are built only when a graph is not cached."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.config.options import Options
from oddspot.config.resolve import options_of
from oddspot.config.settings import Settings
from oddspot.cues import cues_of
from oddspot.images.transforms.pose import Pose
from oddspot.images.transforms.resize import Size, as_rgb, grid_for
from oddspot.runtime import Arrays, Blueprint, Graph, Runtime
from oddspot.support.progress import Progress
from oddspot.support.record import ArrayRecord
from oddspot.support.spec import ModuleSpec


@dataclass(frozen=True, kw_only=True)
class State(ArrayRecord):
    """What a method learned from the references."""

    # (views, 4) integers: the picture, its turn, and its grid's rows and columns.
    views: np.ndarray


OptionsType = TypeVar("OptionsType", bound=Options)
StateType = TypeVar("StateType", bound=State)


class Method(ABC, Generic[OptionsType, StateType]):
    """Encoders turn pixels to features, a matcher compares those with the state, and the cues read both."""

    # Rises whenever the same options and state would give other scores. An older model is then fitted again.
    revision: ClassVar[int] = 1
    state_type: ClassVar[type[State]]
    # Whether `together` lets a batch's images join the bank. Otherwise it means TSC.
    takes_members = False
    options: OptionsType
    # How parts lie, for `learn` to choose its views by.
    pose: Pose | None = None
    # Whether the matcher has to give `nearest` and `residuals`. Only bad examples need them.
    gives_residuals = False

    def __init__(self, settings: Settings, backbones: Mapping[str, Backbone], runtime: Runtime) -> None:
        self.settings, self.backbones, self.runtime = settings, backbones, runtime
        self.options = options_of(settings)  # type: ignore[assignment]
        self.cues = cues_of(self.options)
        self.backbone = backbones["main"]
        self.patch = self.backbone.shape.patch
        self.cells = self.options.cells or (self.backbone.shape.size // self.patch) ** 2

    @abstractmethod
    def encoders(self) -> list[ModuleSpec]:
        """From `pixels` to features, among them `embedding`, one vector for the whole picture."""

    @abstractmethod
    def matcher(self) -> ModuleSpec:
        """From the features, the state and `allowed` to what the method's cues read, and for each patch:

        `view` and `cell`, where a reference shows it best; and with `gives_residuals` also `nearest`, the closest
        token in the bank, and `residuals`, its own token less that one.
        """

    @abstractmethod
    def learn(self, pictures: Sequence[np.ndarray], previous: StateType | None, progress: Progress) -> StateType:
        """`pictures` are whole frames or tiles at working size. Whatever still holds of `previous` may be kept."""

    def posed(self, pose: Pose) -> Self:
        """The same method, for parts that lie this way."""
        method = copy.copy(self)
        method.pose = pose
        return method

    def remember(self, pictures: Sequence[np.ndarray], previous: StateType | None) -> StateType | None:
        """Other pictures' features in a form that is cheap to store and that `recall` reads, if the method has one."""
        return None

    def recall(self, state: StateType | None, index: int, picture: np.ndarray) -> Arrays:
        """The features of a picture that went into a state as number `index`. They may come from the state."""
        return self.encode(picture)

    @classmethod
    def salvaged(cls, arrays: Arrays) -> State | None:
        """What `learn` needs as `previous`, from the state of an older revision."""
        return None

    def joined(
        self, state: StateType, first: int, scores: np.ndarray, features: Callable[[int], Arrays]
    ) -> tuple[StateType, list[int]]:
        """For `together`: a state that some of the batch have joined as pictures from `first` on, and which did.

        `scores` are multiples of a typical good image's.
        """
        return state, []

    def usual_spread(self, typical_score: float) -> float:
        """The standard deviation that good images' scores tend to have."""
        return 0.12 * typical_score

    def uses_tsc(self, together: bool) -> bool:
        """Whether a batch's scores go through test-time self-calibration."""
        return self.options.tsc or (together and not self.takes_members)

    @property
    def step(self) -> int:
        """The sides of a picture are multiples of this many pixels."""
        return self.patch

    def size_for(self, size: tuple[Any, Any]) -> Size:
        """The size at which a whole frame is seen."""
        shape = (size[0], size[0]) if self.options.square else size
        rows, columns = grid_for(shape, self.cells * self.patch**2 // self.step**2)
        return rows * self.step, columns * self.step

    def load(self) -> list[Graph]:
        """The encoders, fetched and converted if they are not cached."""
        return [self.runtime.encoder(spec.key, spec.build, int8=self.options.int8) for spec in self.encoders()]

    def encode(self, picture: np.ndarray) -> Arrays:
        """One picture's features. `grid` is zeros of (rows, columns), which tells a traced graph those sizes."""
        pixels = {"pixels": as_rgb(picture).astype(np.float32)[None]}
        features = {"grid": np.zeros([side // self.patch for side in picture.shape[:2]], np.float32)}
        for encoder in self.load():
            features |= {name: values[0] for name, values in encoder(pixels).items()}
        return features

    def encode_all(self, pictures: Iterable[np.ndarray], count: int, progress: Progress) -> Iterator[Arrays]:
        """`encode`, on every core."""
        return progress(self.runtime.map(self.encode, pictures, live=False), "Learning", count)

    def run(self, spec: ModuleSpec, inputs: Arrays, *, int8: bool | None = False) -> Arrays:
        """A matcher or a cue."""
        return self.runtime.scorer(spec.key, lambda: Blueprint(spec.build(), inputs), int8=int8)(inputs)

    def match(self, features: Arrays, state: StateType, allowed: np.ndarray) -> Arrays:
        """All that a cue may read. `allowed` is 1 for each reference picture that may be matched, and else 0."""
        arrays, spec = state.arrays(), self.matcher()
        inputs = features | arrays | {"allowed": allowed}
        # A part of the state that is there or not changes what is traced.
        return inputs | self.run(ModuleSpec(f"{spec.key} {sorted(arrays)}", spec.build), inputs, int8=self.options.int8)
