"""A paper's own verdict, as a cue that others can join."""

from typing import TYPE_CHECKING

from oddspot.calibration.join import Scale
from oddspot.config.paper_options import PaperOptions
from oddspot.cues.base import Cue, Tensors

if TYPE_CHECKING:
    from torch import Tensor


class Fused(Cue[PaperOptions]):
    """The memory and language branches, fused by the paper's equations in `methods.papers.scorers`."""

    reason = "a mark that no good image has"
    needs = PaperOptions

    def pinned_scale(self) -> Scale:
        return Scale(gain=1)

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        return seen["fused_map"], seen["fused_score"]
