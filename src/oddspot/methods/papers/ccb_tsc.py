"""Centroid consultation back and test-time self-calibration (Nie et al., Pattern Recognition, 2026)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oddspot.config.paper_options import CcbOptions
from oddspot.methods.base import evenly
from oddspot.methods.papers.paper import PaperMethod
from oddspot.methods.papers.prompts import Phrases, phrases_for
from oddspot.methods.papers.state import CcbState
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

# Training draws its batches from this many references. The bank takes them all.
MOST_TRAINED_ON = 64


class CcbTsc(PaperMethod[CcbOptions, CcbState]):
    """docs/papers.md maps it to the paper."""

    state_type = CcbState

    def encoders(self) -> list[ModuleSpec]:
        if not self.has_text:
            return [self.memory_encoder()]
        taps, memory, vv_attention = self.taps(self.backbone), self.shares_backbone, self.options.vv_attention

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import TwoStreamEncoder

            return TwoStreamEncoder(self.backbone, taps, memory=memory, vv_attention=vv_attention)

        return self.with_memory(ModuleSpec(f"two streams {self.backbone.digest} {taps} {memory} {vv_attention}", build))

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.papers.scorers import CcbScorer

            return CcbScorer(self.options, has_text=self.has_text)

        switches = {"ccb", "temperature", "iterations", "memory", "sparsity", "refined_memory", "language"}
        return ModuleSpec(f"ccb {self.options.model_dump(include=switches)} {self.has_text}", build)

    def learn(self, pictures: Sequence[np.ndarray], previous: CcbState | None, progress: Progress) -> CcbState:
        from oddspot.methods.papers.bank import build_bank
        from oddspot.methods.papers.prompt_learning import train
        from oddspot.methods.papers.scorers import local_features, refine
        from oddspot.runtime.tracing import tensors

        name = self.object_name
        chosen = evenly(len(pictures), MOST_TRAINED_ON)
        encoded = list(self.encode_all((pictures[index] for index in chosen), len(chosen), progress))
        phrases = phrases_for(name, self.options)
        # The normal prompt is learned, and has no words but the object's unless the user gives some.
        phrases = phrases if self.options.normal_prompts else Phrases((name,), phrases.abnormal)
        learned = train(encoded, self.backbone, name, phrases, self.options, self.settings.seed, progress)
        weights = tensors(learned)

        def with_refined(features: Arrays) -> Arrays:
            local = local_features(tensors(features), has_text=self.has_text)
            return features | {"refined": refine(local[None], weights, self.options)[0].numpy()}

        everything = encoded if len(chosen) == len(pictures) else self.encode_all(pictures, len(pictures), progress)
        rows = map(with_refined, everything) if self.options.refined_memory else everything
        return CcbState(**build_bank(rows, self.options.bank), **learned)
