"""Everything that fitting makes. It never changes, so a swap of one for another is all or nothing."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.calibration import Calibration, Chosen
from oddspot.calibration.exposure import Exposure
from oddspot.config.settings import Settings
from oddspot.cues.known_defects.learning import KnownDefects
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity
from oddspot.images.transforms.pose import Pose
from oddspot.images.transforms.template import Template
from oddspot.images.transforms.zones import Zones
from oddspot.methods.base import State
from oddspot.model.examples import Example
from oddspot.runtime import Arrays

# The columns of `origins`. The area is a zone, or 0 for the whole frame, and tiles are counted within it.
EXAMPLE, FRAME, TILE, AREA = range(4)


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the user gave. The rest of a model follows from it, and can be learned again."""

    settings: Settings
    backbones: dict[str, Backbone]
    references: list[Example] = field(default_factory=list)
    bad: list[Example] = field(default_factory=list)
    ignore: IgnoreMask | None = None
    zones: Zones | None = None
    # Frames are kept large enough that this share of one fills the working size. Zones given to `fit` lower it.
    finest_share: float = 1
    chosen: Chosen | None = None


@dataclass(frozen=True, kw_only=True)
class Normal:
    """What was learned from the references."""

    intensity: Intensity
    pose: Pose
    template: Template | None
    state: State
    # (pictures, 4): where each picture that the method learned from came from.
    origins: np.ndarray
    # For each area, what the area cues keep of it, with a row for each frame.
    descriptions: list[Arrays]


@dataclass(frozen=True, kw_only=True)
class Abnormal:
    """What was learned from the bad examples."""

    defects: KnownDefects
    # Their features, where the method can keep them, so that a change need not encode them again.
    state: State | None
    # (examples, 4): the picture that shows each one's defect.
    origins: np.ndarray
    # The examples that would have passed had they not been shown. A good part that was filed as bad is among them.
    missed: list[int]


@dataclass(frozen=True, kw_only=True)
class Model(Given, Normal):
    """What the user gave, and what was learned from it."""

    # Indices of the references that look defective or unlike the others.
    odd: list[int]
    # 1 for each of the method's pictures that may be matched, and 0 for those of an odd reference.
    allowed: np.ndarray
    exposure: Exposure
    abnormal: Abnormal | None
    calibration: Calibration

    @property
    def given(self) -> Given:
        """Without what was learned."""
        return Given(**{one.name: getattr(self, one.name) for one in fields(Given)})

    @property
    def normal(self) -> Normal:
        """Only what was learned from the references, before any calibration."""
        return Normal(**{one.name: getattr(self, one.name) for one in fields(Normal)})

    @property
    def threshold(self) -> float:
        """A single image that scores above it is anomalous."""
        return self.chosen.threshold if self.chosen else self.calibration.fitted

    def with_threshold(self, threshold: float | None, how: str = "by hand") -> "Model":
        """With a threshold of the user's, or with None the fitted one again."""
        fitted = self.calibration.fitted
        return replace(self, chosen=Chosen(threshold=threshold, how=how, fitted_then=fitted) if threshold else None)

    @property
    def promise(self) -> str:
        """One line on where the threshold came from, and what it promises about false alarms."""
        if self.chosen:
            return self.chosen.described(self.calibration.fitted)
        if self.bad:
            # The good images helped to choose the new cues' weights, so their ranks no longer prove a rate.
            rate = f"{100 * self.calibration.false_alarms:g}%"
            return f"The threshold is an estimate for {rate} false alarms, from both the good and the bad images."
        return self.calibration.promise()
