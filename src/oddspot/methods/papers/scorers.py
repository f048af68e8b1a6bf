"""The papers' equations wired together, for one image."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oddspot.config.paper_options import CcbOptions, MuscOptions, RempOptions, VlpfOptions
from oddspot.scoring import alignment, ccb, ictr, mutual, patch_memory, vlpf
from oddspot.scoring.basics import abnormal_probability, local_mean, unit

Tensors = Mapping[str, Tensor]
REMP_SCALE = 100.0
# PromptAD multiplies cosines by the logarithm of CLIP's scale.
CCB_SCALE = 4.6


def _residuals(tokens: Tensor, nearest: Tensor) -> dict[str, Tensor]:
    return {"nearest": nearest, "residuals": tokens - nearest}


def _against_bank(inputs: Tensors) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
    """The bank, which of its rows are allowed, the cosines with them, and each patch's best match."""
    bank, allowed = inputs["bank"].float(), inputs["allowed"][inputs["bank_view"]]
    cosines = ictr.patch_cosines(inputs["layers"], bank, allowed)
    best = cosines[-1].argmax(dim=1)
    places = {"view": inputs["bank_view"][best], "cell": inputs["bank_cell"][best]}
    return bank, allowed, cosines, places | _residuals(inputs["layers"][-1], bank[-1][best])


def _retrieval(inputs: Tensors, bank: Tensor, cosines: Tensor, sparsity: float, *, balance: bool) -> Tensor:
    weights = torch.ones_like(cosines[:, 0])
    if balance:
        by_reference = ictr.class_token_weights(inputs["classes"], inputs["bank_classes"], inputs["allowed"])
        weights = by_reference[:, inputs["bank_view"]]
    return ictr.memory_distance(inputs["layers"], ictr.prototypes(cosines, weights, bank, sparsity), cosines)


def language_maps(inputs: Tensors, options: VlpfOptions, cells: int) -> Tensor:
    """(layers, patches): ReMP-AD equations 10 to 14. Training and scoring both come through here."""
    features = vlpf.project(inputs["guided"], inputs["adapter_weight"], inputs["adapter_bias"])
    if options.vlpf and options.regions:
        prior = vlpf.language_mask(abnormal_probability(features.detach(), inputs["text"], REMP_SCALE))
        regions = vlpf.same_region(inputs["vision_masks"] * prior, inputs["grid"], cells)
        features = vlpf.mix_regions(features, regions)
    return abnormal_probability(features, inputs["text"], REMP_SCALE)


def _with_language(inputs: Tensors, memory: Tensor, options: VlpfOptions, cells: int) -> dict[str, Tensor]:
    if not options.language:
        return {"fused_map": memory.mean(dim=0), "fused_score": memory.mean(dim=0).max()[None]}
    whole = abnormal_probability(inputs["image"], inputs["text"], REMP_SCALE)
    return {
        "fused_map": vlpf.fuse_maps(language_maps(inputs, options, cells), memory),
        "fused_score": vlpf.fuse_scores(whole, memory)[None],
    }


class RempScorer(nn.Module):
    def __init__(self, options: RempOptions, cells: int) -> None:
        super().__init__()
        self.options, self.cells = options, cells

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        bank, _, cosines, matches = _against_bank(inputs)
        if self.options.gpr:
            memory = _retrieval(inputs, bank, cosines, self.options.sparsity, balance=self.options.ctb)
        else:
            memory = ictr.nearest_distance(cosines)
        return _with_language(inputs, memory, self.options, self.cells) | matches


def neighbourhood_tokens(layers: Tensor, grid: Tensor) -> Tensor:
    """MuSc's aggregation, with each neighbourhood as a further layer."""
    return unit(torch.cat([local_mean(unit(layers), grid, side) for side in mutual.NEIGHBOURHOODS]))


class MuscScorer(nn.Module):
    def __init__(self, options: MuscOptions, cells: int, source: str) -> None:
        super().__init__()
        self.options, self.cells, self.source = options, cells, source

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        tokens, others = neighbourhood_tokens(inputs[self.source], inputs["grid"]), inputs["others"]
        allowed = inputs["allowed"][inputs["views"][:, 0]]
        cosines = tokens @ others.flatten(1, 2).transpose(1, 2)
        by_image = cosines.reshape(tokens.shape[0], tokens.shape[1], others.shape[1], -1).amax(dim=3)
        best = cosines[0].argmax(dim=1)
        matches = {"view": best // others.shape[2], "cell": best % others.shape[2]}
        # The deepest layer, before any neighbourhood is averaged in.
        deepest = tokens.shape[0] // len(mutual.NEIGHBOURHOODS) - 1
        nearest = patch_memory.nearest_patches(
            cosines[deepest].transpose(0, 1).reshape(others.shape[1], others.shape[2], -1),
            by_image[deepest].transpose(0, 1),
            allowed,
        )
        matches |= _residuals(tokens[deepest], others[deepest].flatten(0, 1)[nearest])
        return _with_language(inputs, mutual.mutual_distance(by_image, allowed), self.options, self.cells) | matches


def local_features(features: Tensors, *, has_text: bool) -> Tensor:
    """What CCB refines: the text-aligned patches or, with no text encoder, the deepest layer."""
    return features["local"] if has_text else features["layers"][-1]


def refine(local: Tensor, weights: Tensors, options: CcbOptions, noise: torch.Generator | None = None) -> Tensor:
    """Equation 3, on (batch, patches, width)."""
    return unit(ccb.consult(local, weights, options.temperature, options.iterations, noise)) if options.ccb else local


class CcbScorer(nn.Module):
    def __init__(self, options: CcbOptions, *, has_text: bool) -> None:
        super().__init__()
        self.options, self.has_text = options, has_text

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        options = self.options
        refined = refine(local_features(inputs, has_text=self.has_text)[None], inputs, options)
        bank, allowed, cosines, matches = _against_bank(inputs)

        def distance(cosines: Tensor) -> Tensor:
            is_mean = options.memory == "mean"
            return alignment.mean_distance(cosines, allowed) if is_mean else ictr.nearest_distance(cosines)

        is_ictr = options.memory == "ictr"
        layers = _retrieval(inputs, bank, cosines, options.sparsity, balance=True) / 2 if is_ictr else distance(cosines)
        if options.refined_memory:
            refined_cosines = ictr.patch_cosines(refined, inputs["bank_refined"].float()[None], allowed)
            layers = torch.cat([layers, distance(refined_cosines)])
        fused = layers.mean(dim=0).clamp(min=0) / 2
        if self.has_text and options.language:
            lead = alignment.text_lead(refined[0], inputs["image"], inputs["text"])
            fused = alignment.harmonic_mean(torch.sigmoid(CCB_SCALE * (lead - inputs["usual_lead"])), fused)
        return {"fused_map": fused, "fused_score": fused.max()[None]} | matches
