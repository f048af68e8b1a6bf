"""A part that is upside down, mirrored or of the wrong size. Both cues read the registration."""

from typing import TYPE_CHECKING

from oddspot.cues.base import AreaCue, Tensors
from oddspot.images.transforms.pose import Pose

if TYPE_CHECKING:
    from torch import Tensor

# What counts as one deviation, as logs: of the ratio of two ways' misfits, and of size.
LEAST_OVERTURN, LEAST_RESIZE = 0.2, 0.02
# A part that looks unlike the template is measured less surely: by this much for each unit of misfit.
OVERTURN_BY_MISFIT, RESIZE_BY_MISFIT = 0.5, 0.1


class WrongWay(AreaCue):
    """How much better the part fits the template when turned by quarters or mirrored than it does upright."""

    reason = "the wrong way round, or mirrored"
    explains_others = True
    of_a_lone_reference = (0.0,)

    def suits(self, pose: Pose) -> bool:
        return pose.kind == "fixed"

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.deviation import everywhere

        best_misfit = (1 - seen["match"]) * (-seen["overturned"]).exp()
        return everywhere(seen["overturned"] / (LEAST_OVERTURN + OVERTURN_BY_MISFIT * best_misfit), seen["grid"])


class WrongSize(AreaCue):
    """How much larger or smaller than the template the part is."""

    reason = "the wrong size"
    explains_others = True
    of_a_lone_reference = (0.0,)

    def suits(self, pose: Pose) -> bool:
        return pose.is_fixed_and_rigid

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring.deviation import everywhere

        expected = LEAST_RESIZE**2 + (RESIZE_BY_MISFIT * (1 - seen["match"])).square()
        # Left squared, which keeps a crop that is 2% off harmless and still lets 5% decide alone.
        return everywhere(seen["resized"].square() / expected, seen["grid"])
