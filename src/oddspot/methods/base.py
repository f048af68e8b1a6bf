"""What the detector asks of a method. Imports no PyTorch: modules are built only when a graph is not cached."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.config.settings import Options, Settings
from oddspot.images.transforms.resize import Size, as_rgb, grid_for
from oddspot.runtime import Arrays, Blueprint, Graph, Runtime
from oddspot.support.progress import Progress

if TYPE_CHECKING:
    from torch import nn

OptionsType = TypeVar("OptionsType", bound=Options)


@dataclass(frozen=True)
class TileScores:
    """A method's answer for one picture. `grid`, `view` and `cell` are (rows, columns)."""

    grid: np.ndarray
    score: float
    embedding: np.ndarray
    # Where each patch's best match is: a row of the state's `views`, and a cell of that view.
    view: np.ndarray
    cell: np.ndarray


@dataclass(frozen=True)
class References:
    """Whole frames or tiles, at working size."""

    pictures: Sequence[np.ndarray]
    progress: Progress
    # The state being replaced, from which a method may keep what still holds.
    previous: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ModuleSpec:
    """A module not yet built. Parts with equal keys are equal."""

    key: str
    build: "Callable[[], nn.Module]"


class Method(ABC, Generic[OptionsType]):
    """Encoders turn pixels to features; a scorer compares features with the state that `learn` made.

    Every state has `views`, (views, 4) integers: the picture, its turn, and its grid's rows and columns.
    """

    options: OptionsType
    # Whether `together` lets a batch's images join the bank. Otherwise it means TSC.
    takes_members = False

    def __init__(self, settings: Settings, backbones: Mapping[str, Backbone], runtime: Runtime) -> None:
        self.settings, self.backbones, self.runtime = settings, backbones, runtime
        self.options = settings.resolved  # type: ignore[assignment]
        self.backbone = backbones["main"]
        self.patch = self.backbone.shape.patch
        self.cells = self.options.cells or (self.backbone.shape.size // self.patch) ** 2

    @abstractmethod
    def encoders(self) -> list[ModuleSpec]: ...

    @abstractmethod
    def scorer(self) -> ModuleSpec: ...

    @abstractmethod
    def learn(self, references: References) -> Arrays: ...

    def joined(
        self, state: Arrays, first: int, scores: np.ndarray, features: Callable[[int], Arrays]
    ) -> tuple[Arrays, list[int]]:
        """For `together`: a state that some of the batch have joined as pictures from `first` on, and which did.

        `scores` are multiples of a typical good image's.
        """
        return state, []

    def usual_spread(self, typical_score: float) -> float:
        """The standard deviation that good images' scores tend to have."""
        return 0.12 * typical_score

    def uses_tsc(self, together: bool) -> bool:
        return self.options.tsc or (together and not self.takes_members)

    @property
    def step(self) -> int:
        """The sides of a picture are multiples of this many pixels."""
        return self.patch

    def size_for(self, size: Size) -> Size:
        rows, columns = grid_for((1, 1) if self.options.square else size, self.cells * self.patch**2 // self.step**2)
        return rows * self.step, columns * self.step

    def load(self) -> list[Graph]:
        """The encoders, fetched and converted if they are not cached."""
        return [self.runtime.encoder(part.key, part.build, int8=self.options.int8) for part in self.encoders()]

    def encode(self, picture: np.ndarray) -> Arrays:
        pixels = {"pixels": as_rgb(picture).astype(np.float32)[None]}
        features = {"grid": np.zeros([side // self.patch for side in picture.shape[:2]], np.float32)}
        for encoder in self.load():
            features |= {name: values[0] for name, values in encoder(pixels).items()}
        return features

    def encode_all(self, pictures: Iterable[np.ndarray], count: int, progress: Progress) -> Iterator[Arrays]:
        return progress(self.runtime.map(self.encode, pictures), "Learning", count)

    def run_scorer(self, inputs: Arrays) -> Arrays:
        part = self.scorer()
        return self.runtime.scorer(f"{part.key} {sorted(inputs)}", lambda: Blueprint(part.build(), inputs))(inputs)

    def compare(self, features: Arrays, state: Arrays, allowed: np.ndarray) -> TileScores:
        """`allowed` holds 1 for each reference picture that may be matched, and 0 for those left out."""
        outputs = self.run_scorer({**features, **state, "allowed": allowed})
        grid, view, cell = (outputs[name].reshape(features["grid"].shape) for name in ("map", "view", "cell"))
        return TileScores(grid, float(outputs["score"][0]), features["embedding"], view, cell)


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` indices spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
