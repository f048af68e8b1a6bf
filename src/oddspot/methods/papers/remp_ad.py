"""ReMP-AD (ICCV 2025), and MuSc, into which that paper transplants its VLPF."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from oddspot.config.paper_options import MuscOptions, RempOptions, VlpfOptions
from oddspot.errors import UsageError
from oddspot.images.transforms.painting import paint_defects
from oddspot.methods.base import StateType, evenly
from oddspot.methods.papers.adapter_file import read_adapter
from oddspot.methods.papers.paper import PaperMethod
from oddspot.methods.papers.prompts import phrases_for
from oddspot.methods.papers.state import LanguageState, MuscState, RempState
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

VlpfOptionsType = TypeVar("VlpfOptionsType", bound=VlpfOptions)
REWEIGHTED_DEPTHS = (0.5, 0.75, 1.0)


class LanguageGuided(PaperMethod[VlpfOptionsType, StateType]):
    """The VLPF encoder and the projection that follows it."""

    def prior_encoder(self) -> ModuleSpec:
        if not self.has_text:
            raise UsageError(f"{self.backbone.name} has no text encoder: set language=false, or choose another")
        taps, memory, cut = self.taps(self.backbone), self.shares_backbone, self.options.prior_cut
        reweights = self.options.vlpf and self.options.reweight
        reweighted = [self.backbone.shape.block_at(depth) for depth in REWEIGHTED_DEPTHS if reweights]

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import PriorEncoder

            return PriorEncoder(self.backbone, taps, memory=memory, reweighted=reweighted, cut=cut)

        return ModuleSpec(f"prior {self.backbone.digest} {taps} {memory} {reweighted} {cut}", build)

    @property
    def adapter_fits(self) -> str:
        """An adapter is of use only on the tokens that it was trained on."""
        return f"{self.backbone.digest} {self.taps(self.backbone)}"

    @classmethod
    def salvaged(cls, arrays: Arrays) -> LanguageState | None:
        if "adapter_weight" not in arrays:
            return None
        return LanguageState(**{name: arrays[name] for name in ("views", "adapter_weight", "adapter_bias")})

    def text_for(self, name: str) -> np.ndarray:
        from oddspot.methods.papers.text_side import ensemble

        return ensemble(self.backbone, phrases_for(name, self.options))

    def _train_on_painted(self, pictures: Sequence[np.ndarray], text: np.ndarray, progress: Progress) -> Arrays:
        from oddspot.methods.papers.adapter import AdapterTraining, example_of

        count = self.options.painted
        random = np.random.default_rng(self.settings.seed)
        chosen = np.resize(evenly(len(pictures), count), count)
        painted = [paint_defects(pictures[index], random) for index in chosen]
        encoded = self.encode_all((picture for picture, _ in painted), count, progress)
        examples = [example_of(features, text, mask) for features, (_, mask) in zip(encoded, painted, strict=True)]
        training = AdapterTraining(examples[0], self.options, self.settings.seed, self.runtime.torch_device)
        epochs = progress(range(self.options.epochs), "Training", self.options.epochs)
        losses = [training.run_epoch(examples[i] for i in training.order(count, epoch)) for epoch in epochs]
        return training.adapter() | {"losses": np.array(losses, np.float32)}

    def learn_language(
        self, pictures: Sequence[np.ndarray], previous: LanguageState | None, progress: Progress
    ) -> Arrays:
        if not self.options.language:
            return {}
        text = self.text_for(self.object_name)
        if not self.options.adapter:
            return self._train_on_painted(pictures, text, progress) | {"text": text}
        # The adapter's file may be gone by the time that references are added.
        source = (
            previous.arrays() if previous else read_adapter(Path(self.options.adapter)).finished_for(self.adapter_fits)
        )
        return {"adapter_weight": source["adapter_weight"], "adapter_bias": source["adapter_bias"], "text": text}


class RempAd(LanguageGuided[RempOptions, RempState]):
    """docs/papers.md maps it to the paper."""

    state_type = RempState

    def encoders(self) -> list[ModuleSpec]:
        return self.with_memory(self.prior_encoder()) if self.options.language else [self.memory_encoder()]

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.papers.scorers import RempScorer

            return RempScorer(self.options, self.cells)

        switches = {"gpr", "ctb", "sparsity", "language", "vlpf", "regions"}
        return ModuleSpec(f"remp-ad {self.options.model_dump(include=switches)} {self.cells}", build)

    def learn(self, pictures: Sequence[np.ndarray], previous: RempState | None, progress: Progress) -> RempState:
        from oddspot.methods.papers.bank import build_bank

        language = self.learn_language(pictures, previous, progress)
        encoded = self.encode_all(pictures, len(pictures), progress)
        return RempState(**build_bank(encoded, self.options.bank), **language)


class Musc(LanguageGuided[MuscOptions, MuscState]):
    """Scores against the references or, with `together`, against the batch itself."""

    state_type = MuscState
    takes_members = True

    @property
    def _source(self) -> str:
        return "guided" if self.options.vlpf and self.options.reweight and self.shares_backbone else "layers"

    def encoders(self) -> list[ModuleSpec]:
        needs_prior = self.options.language or self._source == "guided"
        return self.with_memory(self.prior_encoder()) if needs_prior else [self.memory_encoder()]

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.papers.scorers import MuscScorer

            return MuscScorer(self.options, self.cells, self._source)

        switches = self.options.model_dump(include={"language", "vlpf", "regions"})
        return ModuleSpec(f"musc {switches} {self.cells} {self._source}", build)

    def _others(self, encoded: Iterable[Arrays], pictures: Iterable[int]) -> Arrays:
        from oddspot.methods.papers.scorers import neighbourhood_tokens
        from oddspot.runtime.tracing import tensors

        tokens, views = [], []
        for features, picture in zip(map(tensors, encoded), pictures, strict=True):
            tokens.append(neighbourhood_tokens(features[self._source], features["grid"]).numpy())
            views.append((picture, 0, *features["grid"].shape))
        return {"others": np.stack(tokens, axis=1), "views": np.array(views, np.int64)}

    def learn(self, pictures: Sequence[np.ndarray], previous: MuscState | None, progress: Progress) -> MuscState:
        chosen = evenly(len(pictures), self.options.others)
        encoded = self.encode_all((pictures[i] for i in chosen), len(chosen), progress)
        return MuscState(**self._others(encoded, chosen), **self.learn_language(pictures, previous, progress))

    def joined(
        self, state: MuscState, first: int, scores: np.ndarray, features: Callable[[int], Arrays]
    ) -> tuple[MuscState, list[int]]:
        if len(scores) < 2:
            return state, []
        chosen = evenly(len(scores), self.options.others)
        return replace(state, **self._others(map(features, chosen), range(first, first + len(chosen)))), chosen
