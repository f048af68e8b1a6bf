"""The default method's search: a picture's patches against those of the views that are most like it."""

from collections.abc import Mapping

from torch import Tensor, nn

from oddspot.config.options import DefaultOptions
from oddspot.runtime.code_product import CodeProduct
from oddspot.scoring import patch_memory
from oddspot.scoring.levels import levels_of


class Matcher(nn.Module):
    """For each level gives `best`, each patch's best cosine in each chosen view, and `found`, the reverse."""

    def __init__(self, options: DefaultOptions, *, gives_residuals: bool) -> None:
        super().__init__()
        self.options, self.gives_residuals, self.product = options, gives_residuals, CodeProduct()

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        allowed = inputs["allowed"][inputs["views"][:, 0]]
        # A batch's images are often closer than any reference, and would crowd the references out.
        groups = [allowed * (1 - inputs["joined"]), allowed * inputs["joined"]] if "joined" in inputs else [allowed]
        chosen, usable = patch_memory.closest_views(
            inputs["layout"], inputs["layouts"], groups, self.options.views, self.options.fading_views
        )
        matches = {"allowed_views": allowed, "usable": usable, "view_grids": inputs["views"][chosen][:, 2:]}
        for level in levels_of(inputs, self.options.levels):
            codes, scales = level["codes"].index_select(0, chosen), level["scales"].index_select(0, chosen)
            cosines = self.product(codes, level["tokens"]) * scales[..., None]
            best = cosines.amax(dim=1)
            matches |= {level.name("best"): best, level.name("found"): cosines.amax(dim=2)}
            if level.shrink == 1:
                # The closest view explains best: it shows the same things in the same places.
                matches["cell"] = cosines[0].argmax(dim=0)
                matches["view"] = chosen[:1].expand_as(matches["cell"])
            if level.shrink == 1 and self.gives_residuals:
                nearest = patch_memory.nearest_patches(cosines, best, usable)
                matches["nearest"] = codes.flatten(0, 1)[nearest].float() * scales.flatten()[nearest][:, None]
                matches["residuals"] = level["tokens"] - matches["nearest"]
        return matches
