"""Centroid consultation back and test-time self-calibration (Nie et al., Pattern Recognition, 2026)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oddspot.config.paper_options import CcbOptions
from oddspot.methods.papers.paper import PaperMethod
from oddspot.methods.papers.state import CcbState
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress
from oddspot.support.sampling import evenly
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

# Training draws its batches from this many references. The bank takes them all.
MOST_TRAINED_ON = 64
# The options that the scorer reads. They become constants of its graph, and so its key.
SCORER_OPTIONS = {
    *("ccb", "temperature", "iterations", "ccb_gain", "memory", "sparsity", "fallback", "refined_memory"),
    *("language", "logit_scale", "centred_text", "usual_probability", "patch_text_weight", "peak_patches"),
}


class CcbTsc(PaperMethod[CcbOptions, CcbState]):
    """docs/papers.md maps it to the paper."""

    revision = 2
    state_type = CcbState

    def encoders(self) -> list[ModuleSpec]:
        if not self.has_text:
            return [self.memory_encoder()]
        taps, memory, vv_attention = self.taps, self.shared_memory, self.options.vv_attention

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import TwoStreamEncoder

            return TwoStreamEncoder(self.backbone, taps, memory, vv_attention=vv_attention)

        key = f"two streams {self.backbone.digest} {self.backbone.shape} {taps} {memory} {vv_attention}"
        encoders = self.with_memory(ModuleSpec(key, build))
        # Both give an `embedding`, and TSC gets the last one's.
        return encoders[::-1] if self.options.graph == "global" else encoders

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.papers.scorers import CcbScorer

            return CcbScorer(self.options, has_text=self.has_text)

        return ModuleSpec(f"ccb {self.options.model_dump(include=SCORER_OPTIONS)} {self.has_text}", build)

    def learn(self, pictures: Sequence[np.ndarray], previous: CcbState | None, progress: Progress) -> CcbState:
        from oddspot.methods.papers.bank import build_bank
        from oddspot.methods.papers.prompt_learning import PromptTraining
        from oddspot.methods.papers.scorers import consulted
        from oddspot.runtime.tracing import tensors

        options, chosen = self.options, evenly(len(pictures), MOST_TRAINED_ON)
        encoded = list(self.encode_all((pictures[index] for index in chosen), len(chosen), progress))
        training = PromptTraining(encoded, self.backbone, self.object_name, options, self.settings.seed)
        learned = training.run(progress, bf16=self.trains_in_bf16)
        summaries = []

        def for_bank(features: Arrays) -> Arrays:
            inputs = tensors(features | learned)
            inputs |= consulted(inputs, options, has_text=self.has_text)
            summaries.append(
                [features["image" if self.has_text else "embedding"], inputs["refined"].mean(dim=0).numpy()]
            )
            kept = ("layers", "refined") if options.refined_memory else ("layers",)
            return features | {name: inputs[name].numpy() for name in kept}

        everything = encoded if len(chosen) == len(pictures) else self.encode_all(pictures, len(pictures), progress)
        bank = build_bank(map(for_bank, everything), options.bank)
        return CcbState(**bank, **learned, summaries=np.array(summaries, np.float32))
