"""What a sink is, and what it may ask of the detector."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from oddspot.images.inputs import Input
from oddspot.model.model import Model
from oddspot.result import Region, Result


class Sink(Protocol):
    """Somewhere that results go, one at a time and in order."""

    def write(self, result: Result) -> None:
        """Takes one image's or volume's result. An exception stops the run."""

    def close(self) -> None:
        """Called once when the run ends, however it ends."""


class Illustrator(Protocol):
    """Gives the pictures that a result does not hold. A `Detector` is one."""

    @property
    def model(self) -> Model: ...

    def explain(self, result: Result, region: Region) -> tuple[np.ndarray, np.ndarray]: ...

    def closest_bad(self, result: Result, region: Region) -> tuple[str, np.ndarray] | None: ...

    def frames_of(self, image: Input) -> Callable[[int], np.ndarray]: ...
