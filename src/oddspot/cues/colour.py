"""Colour, for parts that cannot be compared place with place."""

from typing import TYPE_CHECKING

from oddspot.cues.base import AreaCue, Tensors
from oddspot.images.transforms.pose import Pose
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import Tensor

PALETTE = ModuleSpec.named("oddspot.scoring.palette", "Palette")


class OverallColour(AreaCue):
    """The mean hue."""

    reason = "the wrong colour as a whole"
    describer = PALETTE

    def suits(self, pose: Pose) -> bool:
        return not pose.is_rigid

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.palette import overall_colour

        return overall_colour(seen)


class ColourAmounts(AreaCue):
    """The area that each colour covers, which changes when one of several like things is lost."""

    reason = "too much or too little of one colour"
    describer = PALETTE

    def suits(self, pose: Pose) -> bool:
        return pose.kind == "free" and not pose.is_rigid

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.palette import colour_amounts

        return colour_amounts(seen)
