"""Something that the references have in a place, and the image has nowhere."""

from typing import TYPE_CHECKING

from oddspot.calibration.join import Scale
from oddspot.config.options import DefaultOptions
from oddspot.cues.base import Cue, Tensors

if TYPE_CHECKING:
    from torch import Tensor


class Missing(Cue[DefaultOptions]):
    """The search turned around: each reference patch's distance from its best match in the image."""

    reason = "something is missing"
    needs = DefaultOptions

    def pinned_scale(self) -> Scale:
        return Scale(gain=self.options.missing_weight)

    def key(self) -> object:
        return self.options.model_dump(include={"levels", "missing_share", "map_blur"})

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring import patch_memory
        from oddspot.scoring.basics import mean_of_highest_share
        from oddspot.scoring.levels import Level, mean_over_levels

        def at(level: Level) -> "tuple[Tensor, Tensor]":
            view_grids = seen["view_grids"] // level.shrink
            values = patch_memory.missing(level["found"], view_grids, seen["usable"], level.grid)
            values = values * level.thinned("in_picture")
            return values, mean_of_highest_share(values, self.options.missing_share)

        return mean_over_levels(at, seen, self.options.levels, self.options.map_blur)
