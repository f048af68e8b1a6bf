"""A patch that is like nothing in the references."""

from typing import TYPE_CHECKING

from oddspot.calibration.join import Scale
from oddspot.config.options import DefaultOptions
from oddspot.cues.base import Cue, Tensors

if TYPE_CHECKING:
    from torch import Tensor


class Unfamiliar(Cue[DefaultOptions]):
    """Each patch's distance from its best matches, weighted by the backbone's attention."""

    reason = "a mark that no good image has"
    needs = DefaultOptions

    def pinned_scale(self) -> Scale:
        return Scale(gain=1)

    def key(self) -> object:
        return self.options.model_dump(
            include={"levels", "agreeing_views", "clearly_better", "unfamiliar_share", "map_blur"}
        )

    def measure(self, seen: Tensors) -> "tuple[Tensor, Tensor]":
        from oddspot.scoring import patch_memory
        from oddspot.scoring.basics import cell_count, mean_of_highest
        from oddspot.scoring.levels import Level, mean_over_levels

        options = self.options

        def at(level: Level) -> "tuple[Tensor, Tensor]":
            distances = patch_memory.unfamiliar(
                level["best"], seen["usable"], options.agreeing_views, options.clearly_better
            )
            values = distances * level["salience"] * level.thinned("in_template")
            return values, mean_of_highest(values, options.unfamiliar_share * cell_count(level.grid).sqrt())

        return mean_over_levels(at, seen, options.levels, options.map_blur)
