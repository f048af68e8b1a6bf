"""A place that differs from the same place in the references."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from oddspot.cues.base import AreaCue, Tensors
from oddspot.images.transforms.pose import Pose
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import Tensor


class PlaceCue(AreaCue):
    """Compares place with place in the template's frame, which takes a part that keeps its shape.

    Tokens hardly see colour, or which of two like things is where.
    """

    describer = ModuleSpec.named("oddspot.scoring.appearance", "Appearance")
    # Shadows stay with the lamp when a part turns. A cue that sees them is silent on turns that no reference shows.
    sees_shadows = True

    def suits(self, pose: Pose) -> bool:
        return pose.is_rigid

    @abstractmethod
    def compare(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        """As `measure`, with the map in the template's frame."""

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.warping import unwarped

        values, score = self.compare(seen)
        trust = 1 - self.sees_shadows * seen["turns_unseen"] * seen["turned"]
        return trust * unwarped(values, seen["motion"], seen["grid"]), trust * score


class PlaceColour(PlaceCue):
    """Colour and shade, after ordinary changes of light are taken out."""

    reason = "the wrong colour or shade in a place"
    sees_shadows = False

    def compare(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.place_colour import place_colour

        return place_colour(seen)


class PlaceTexture(PlaceCue):
    """How much detail a place has."""

    reason = "something added or missing in a place"

    def compare(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.place_texture import place_texture

        return place_texture(seen)


class PlaceDetail(PlaceCue):
    """Where each fine line lies."""

    reason = "fine detail differs in a place"

    def compare(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.place_detail import place_detail

        return place_detail(seen)
