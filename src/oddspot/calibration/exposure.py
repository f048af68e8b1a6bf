"""Catches blank and badly exposed frames, which patch features are trained to shrug off."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

FAULTS = ("too dark", "too bright", "blank or washed out", "overexposed")
# A blank or badly exposed frame scores at least this many thresholds.
FAULT_SCORE = 2.0
# A frame may be this many times darker or brighter than any reference, and more where they vary.
BRIGHTNESS_SLACK, CONTRAST_SLACK, GLARE_SLACK = 1.7, 3.0, 0.3
FEW_REFERENCES_SLACK = 0.8
# Keeps ratios steady near black, where a grey level or two of noise would double a value.
NOISE = 2.0


def measure(pixels: Any) -> tuple[Any, Any, Any]:
    """Brightness, contrast and the share that is white, of (height, width, 3) float pixels.

    Written with operators alone, so that it runs on arrays here and on tensors in an exported graph.
    """
    sample = pixels[::3, ::3]
    grey = (sample[..., 0] + sample[..., 1] + sample[..., 2]) / 3
    brightness = grey.mean()
    return brightness + NOISE, ((grey - brightness) ** 2).mean() ** 0.5, ((grey > 250) * 1.0).mean()


class Exposure(BaseModel, frozen=True):
    """The bounds within which a frame's light is like the references'."""

    darkest: float
    brightest: float
    least_contrast: float
    most_glare: float

    @classmethod
    def fit(cls, measures: Sequence[tuple[float, float, float]]) -> Self:
        """From `measure` of each reference."""
        brightness, contrast, glare = np.array(measures, float).T
        brightness = brightness.clip(min=NOISE)
        variety = brightness.max() / brightness.min()
        # One or two references cannot show how much exposure varies.
        slack = BRIGHTNESS_SLACK * variety * (1 + FEW_REFERENCES_SLACK / len(measures) ** 2)
        return cls(
            darkest=brightness.min() / slack,
            brightest=brightness.max() * slack,
            least_contrast=contrast.min() / (CONTRAST_SLACK * min(variety, 3)),
            most_glare=glare.max() + GLARE_SLACK,
        )

    def breaches(self, pixels: Any) -> tuple[Any, ...]:
        """One truth value for each of FAULTS."""
        brightness, contrast, glare = measure(pixels)
        return (
            brightness < self.darkest,
            brightness > self.brightest,
            contrast < self.least_contrast,
            glare > self.most_glare,
        )

    def fault(self, pixels: np.ndarray) -> str | None:
        """The first of FAULTS that holds, if any."""
        return next((fault for fault, found in zip(FAULTS, self.breaches(pixels), strict=True) if found), None)
