"""Everything that fitting makes. It never changes, so a swap of one for another is all or nothing."""

from dataclasses import dataclass, fields

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.calibration import Calibration, Chosen
from oddspot.calibration.exposure import Exposure
from oddspot.config.settings import Settings
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import Size
from oddspot.methods.base import State


@dataclass(frozen=True)
class Reference:
    """One good image or volume. Frames are at working size, before the intensity mapping and the mask."""

    name: str
    size: Size
    levels: Levels
    frames: list[np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the user gave. The rest of a model follows from it, and can be learned again."""

    settings: Settings
    backbones: dict[str, Backbone]
    references: list[Reference]
    ignore: IgnoreMask | None
    chosen: Chosen | None = None


@dataclass(frozen=True, kw_only=True)
class Model(Given):
    """What the user gave, and what was learned from it."""

    intensity: Intensity
    state: State
    # (pictures, 3): the reference, frame and tile of each picture that the method learned from.
    origins: np.ndarray
    exposure: Exposure
    calibration: Calibration
    # Indices of the references that look defective or unlike the others.
    odd: list[int]

    @property
    def given(self) -> Given:
        """Without what was learned."""
        return Given(**{one.name: getattr(self, one.name) for one in fields(Given)})

    @property
    def threshold(self) -> float:
        """A single image that scores above it is anomalous."""
        return self.chosen.threshold if self.chosen else self.calibration.fitted

    @property
    def promise(self) -> str:
        """One line on where the threshold came from, and what it promises about false alarms."""
        return self.chosen.described(self.calibration.fitted) if self.chosen else self.calibration.promise()
