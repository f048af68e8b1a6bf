"""Everything that fitting makes. It never changes, so a swap of one for another is all or nothing."""

from dataclasses import dataclass

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.exposure import Exposure
from oddspot.calibration.threshold import Calibration
from oddspot.config.settings import Settings
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import Size
from oddspot.runtime import Arrays


@dataclass(frozen=True)
class Reference:
    """One good image or volume. Frames are at working size, before the intensity mapping and the mask."""

    name: str
    size: Size
    levels: Levels
    frames: list[np.ndarray]


@dataclass(frozen=True)
class Model:
    settings: Settings
    backbones: dict[str, Backbone]
    references: list[Reference]
    ignore: IgnoreMask | None
    intensity: Intensity
    state: Arrays
    # (pictures, 3): the reference, frame and tile of each picture that the method learned from.
    origins: np.ndarray
    exposure: Exposure
    calibration: Calibration
    # Indices of the references that look defective or unlike the others.
    odd: list[int]
