"""The papers' equations wired together, for one image."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from oddspot.config.paper_options import CcbOptions, MuscOptions, PaperOptions, RempOptions, VlpfOptions
from oddspot.scoring import alignment, ccb, ictr, mutual, patch_memory, vlpf
from oddspot.scoring.basics import abnormal_lead, abnormal_probability, local_mean, unit

Tensors = Mapping[str, Tensor]


def _residuals(tokens: Tensor, nearest: Tensor) -> dict[str, Tensor]:
    return {"nearest": nearest, "residuals": tokens - nearest}


def _allowed_views(inputs: Tensors) -> Tensor:
    return inputs["allowed"][inputs["views"][:, 0]]


def _against_bank(inputs: Tensors) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
    """The bank, which of its rows are allowed, the cosines with them, and each patch's best match."""
    bank, allowed = inputs["bank"].float(), _allowed_views(inputs)[inputs["bank_view"]]
    cosines = ictr.patch_cosines(inputs["layers"], bank, allowed)
    best = cosines[-1].argmax(dim=1)
    places = {"view": inputs["bank_view"][best], "cell": inputs["bank_cell"][best]}
    return bank, allowed, cosines, places | _residuals(inputs["layers"][-1], bank[-1][best])


def _retrieval(inputs: Tensors, bank: Tensor, cosines: Tensor, options: PaperOptions, *, balance: bool) -> Tensor:
    weights = torch.ones_like(cosines[:, 0])
    if balance:
        classes, peers = inputs["bank_classes"], inputs["bank_peers"]
        by_view = ictr.class_token_weights(inputs["classes"], classes, _allowed_views(inputs), peers)
        weights = by_view[:, inputs["bank_view"]]
    prototypes = ictr.prototypes(cosines, weights, bank, options.sparsity)
    return ictr.memory_distance(inputs["layers"], prototypes, cosines, fall_back=options.fallback == "nearest")


def language_maps(inputs: Tensors, options: VlpfOptions, cells: int) -> Tensor:
    """(layers, patches): ReMP-AD equations 10 to 14. Training and scoring both come through here."""
    features = vlpf.project(inputs["guided"], inputs["adapter_weight"], inputs["adapter_bias"])
    if options.vlpf and options.regions:
        unmixed = abnormal_probability(features.detach(), inputs["text"], options.logit_scale)
        masks = inputs["vision_masks"] * vlpf.language_mask(unmixed, options.language_cut)
        features = vlpf.mix_regions(features, vlpf.same_region(masks, inputs["grid"], cells), options.region_weight)
    return abnormal_probability(features, inputs["text"], options.logit_scale)


def _with_language(inputs: Tensors, memory: Tensor, options: VlpfOptions, cells: int) -> dict[str, Tensor]:
    if not options.language:
        values = memory.mean(dim=0)
        return {"fused_map": values, "fused_score": vlpf.peak(values, options.peak_patches)[None]}
    whole = abnormal_probability(inputs["image"], inputs["text"], options.logit_scale)
    return {
        "fused_map": vlpf.fuse_maps(language_maps(inputs, options, cells), memory, options.map_text_weight),
        "fused_score": vlpf.fuse_scores(whole, memory, options.text_weight, options.peak_patches)[None],
    }


class RempScorer(nn.Module):
    def __init__(self, options: RempOptions, cells: int) -> None:
        super().__init__()
        self.options, self.cells = options, cells

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        bank, _, cosines, matches = _against_bank(inputs)
        if self.options.gpr:
            memory = _retrieval(inputs, bank, cosines, self.options, balance=self.options.ctb)
        else:
            memory = ictr.nearest_distance(cosines)
        return _with_language(inputs, memory, self.options, self.cells) | matches


def neighbourhood_tokens(layers: Tensor, grid: Tensor, sides: Sequence[int]) -> Tensor:
    """MuSc's aggregation, with each neighbourhood as a further layer."""
    return unit(torch.cat([local_mean(unit(layers), grid, side) for side in sides]))


class MuscScorer(nn.Module):
    def __init__(self, options: MuscOptions, cells: int, source: str) -> None:
        super().__init__()
        self.options, self.cells, self.source = options, cells, source

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        tokens = neighbourhood_tokens(inputs[self.source], inputs["grid"], self.options.neighbourhoods)
        others, allowed = inputs["others"], _allowed_views(inputs)
        cosines = tokens @ others.flatten(1, 2).transpose(1, 2)
        by_image = cosines.reshape(tokens.shape[0], tokens.shape[1], others.shape[1], -1).amax(dim=3)
        best = cosines[0].argmax(dim=1)
        matches = {"view": best // others.shape[2], "cell": best % others.shape[2]}
        # The deepest layer, in the first neighbourhood.
        deepest = tokens.shape[0] // len(self.options.neighbourhoods) - 1
        nearest = patch_memory.nearest_patches(
            cosines[deepest].transpose(0, 1).reshape(others.shape[1], others.shape[2], -1),
            by_image[deepest].transpose(0, 1),
            allowed,
        )
        matches |= _residuals(tokens[deepest], others[deepest].flatten(0, 1)[nearest])
        memory = mutual.mutual_distance(by_image, allowed, self.options.closest_share)
        return _with_language(inputs, memory, self.options, self.cells) | matches


def local_features(features: Tensors, *, has_text: bool) -> Tensor:
    """What CCB refines: the text-aligned patches or, with no text encoder, the deepest layer."""
    return features["local"] if has_text else features["layers"][-1]


def refine(local: Tensor, weights: Tensors, options: CcbOptions, noise: torch.Generator | None = None) -> Tensor:
    """Equation 3, on (batch, patches, width)."""
    return unit(ccb.consult(local, weights, options.temperature, options.iterations, noise)) if options.ccb else local


def consulted(inputs: Tensors, options: CcbOptions, *, has_text: bool) -> dict[str, Tensor]:
    """One picture after CCB: `refined` patches and memory `layers`. References and queries both come through here."""
    local, layers = local_features(inputs, has_text=has_text)[None], inputs["layers"]
    if options.ccb:
        assignment = ccb.assign(local, inputs["ccb_predict"], options.temperature, options.iterations)
        layers = unit(ccb.consult_layers(layers, assignment, options.ccb_gain))
    return {"refined": refine(local, inputs, options)[0], "layers": layers}


class CcbScorer(nn.Module):
    def __init__(self, options: CcbOptions, *, has_text: bool) -> None:
        super().__init__()
        self.options, self.has_text = options, has_text

    def _memory(self, inputs: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        """Each patch's distance from the bank, from 0 to 1, and its best match."""
        options = self.options
        bank, allowed, cosines, matches = _against_bank(inputs)

        def distance(cosines: Tensor) -> Tensor:
            is_mean = options.memory == "mean"
            return alignment.mean_distance(cosines, allowed) if is_mean else ictr.nearest_distance(cosines)

        is_ictr = options.memory == "ictr"
        layers = _retrieval(inputs, bank, cosines, options, balance=True) / 2 if is_ictr else distance(cosines)
        if options.refined_memory:
            refined = ictr.patch_cosines(inputs["refined"][None], inputs["bank_refined"].float()[None], allowed)
            layers = torch.cat([layers, distance(refined)])
        return layers.mean(dim=0).clamp(min=0) / 2, matches

    def _probabilities(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        """Of being abnormal: the picture's, and each patch's. A left-out reference has no part in either."""
        options, summaries, allowed = self.options, inputs["summaries"], _allowed_views(inputs)
        usual = (summaries * allowed[:, None, None]).sum(dim=0) / allowed.sum().clamp(min=1)
        text = alignment.as_if_trained_on(inputs["text"], inputs["pull"], summaries[:, 0].mean(dim=0), usual[0])
        whole, weight = abnormal_lead(inputs["image"], text), options.patch_text_weight
        patches = alignment.text_lead(inputs["refined"], inputs["image"], text, weight)
        odds = 0.0
        if options.centred_text:
            # A harmonic mean follows the smaller term. So references get a probability near their memory score.
            odds = math.log(options.usual_probability / (1 - options.usual_probability))
            leads = (usual * (text[1] - text[0])).sum(dim=1)
            whole, patches = whole - leads[0], patches - weight * leads[1] - (1 - weight) * leads[0]
        return torch.sigmoid(options.logit_scale * whole + odds), torch.sigmoid(options.logit_scale * patches + odds)

    def forward(self, inputs: Tensors) -> dict[str, Tensor]:
        # Not a copy, since tracing notes which of the inputs are read.
        inputs = ChainMap(consulted(inputs, self.options, has_text=self.has_text), inputs)  # type: ignore[arg-type]
        values, matches = self._memory(inputs)
        score = vlpf.peak(values, self.options.peak_patches)
        if self.has_text and self.options.language:
            whole, patches = self._probabilities(inputs)
            score, values = alignment.harmonic_mean(whole, score), alignment.harmonic_mean(patches, values)
        return {"fused_map": values, "fused_score": score[None]} | matches
