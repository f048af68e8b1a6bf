"""An image of something else entirely."""

from typing import TYPE_CHECKING

from oddspot.calibration.join import Scale
from oddspot.config.options import DefaultOptions
from oddspot.cues.base import Cue, Tensors

if TYPE_CHECKING:
    from torch import Tensor


class Strange(Cue[DefaultOptions]):
    """Where good images vary much, another object's worst patches score no higher than theirs. Its mean patch does."""

    reason = "unlike the good images as a whole"
    needs = DefaultOptions

    def pinned_scale(self) -> Scale:
        return Scale(gain=self.options.strange_weight, offset=self.options.strange_from)

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring import patch_memory

        distance = patch_memory.strangeness(seen["embedding"], seen["embeddings"], seen["allowed_views"])
        # It has no place.
        return seen["grid"].new_zeros(seen["grid"].shape), distance
