"""ReMP-AD (ICCV 2025), and MuSc, into which that paper transplants its VLPF."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from oddspot.config.paper_options import MuscOptions, RempOptions, VlpfOptions
from oddspot.errors import UsageError
from oddspot.images.transforms.painting import paint_defects
from oddspot.images.transforms.turns import TURNS, turned
from oddspot.methods.base import StateType
from oddspot.methods.papers.adapter_file import read_adapter
from oddspot.methods.papers.paper import PaperMethod, blocks_at
from oddspot.methods.papers.prompts import phrases_for
from oddspot.methods.papers.state import LanguageState, MuscState, RempState
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress
from oddspot.support.sampling import evenly
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

    from oddspot.methods.papers.adapter import AdapterTraining

VlpfOptionsType = TypeVar("VlpfOptionsType", bound=VlpfOptions)
# The options that each graph reads. They become its constants, and so its key.
PRIOR_OPTIONS = {"prior_share", "prior_cut", "prior_weights"}
FUSION_OPTIONS = {
    *("language", "vlpf", "regions", "logit_scale", "language_cut", "region_weight"),
    *("map_text_weight", "text_weight", "peak_patches"),
}


class LanguageGuided(PaperMethod[VlpfOptionsType, StateType]):
    """The VLPF encoder and the projection that follows it."""

    def prior_encoder(self) -> ModuleSpec:
        if not self.has_text:
            raise UsageError(f"{self.backbone.name} has no text encoder: set language=false, or choose another")
        backbone, options, memory = self.backbone, self.options, self.shared_memory
        reweighted = blocks_at(backbone, options.reweighted_depths if options.vlpf and options.reweight else ())

        def build() -> "nn.Module":
            from oddspot.methods.papers.encoders import PriorEncoder

            return PriorEncoder(backbone, self.taps, memory, reweighted, options)

        read = options.model_dump(include=PRIOR_OPTIONS)
        return ModuleSpec(f"prior {backbone.digest} {backbone.shape} {self.taps} {memory} {reweighted} {read}", build)

    @property
    def adapter_fits(self) -> str:
        """An adapter is of use only on the tokens that it was trained on."""
        return f"{self.backbone.digest} {self.taps}"

    @classmethod
    def salvaged(cls, arrays: Arrays) -> LanguageState | None:
        if "adapter_weight" not in arrays:
            return None
        return LanguageState(**{name: arrays[name] for name in ("views", "adapter_weight", "adapter_bias")})

    def text_for(self, name: str) -> np.ndarray:
        from oddspot.methods.papers.text_side import ensemble

        return ensemble(self.backbone, phrases_for(name, self.options))

    def example(self, picture: np.ndarray, mask: np.ndarray, text: np.ndarray) -> Arrays:
        """What the projection's training keeps of one picture and the mask of its defects."""
        from oddspot.methods.papers.adapter import example_of

        return example_of(self.encode_by(self.prior_encoder(), picture), text, mask)

    def training(self, example: Arrays) -> "AdapterTraining":
        """An untrained projection for examples like this one, and its optimiser."""
        from oddspot.methods.papers.adapter import AdapterTraining

        seed, device = self.settings.seed, self.runtime.torch_device
        return AdapterTraining(example, self.options, seed, device, bf16=self.trains_in_bf16)

    def _train_on_painted(self, pictures: Sequence[np.ndarray], text: np.ndarray, progress: Progress) -> Arrays:
        count = self.options.painted
        random = np.random.default_rng(self.settings.seed)
        chosen = np.resize(evenly(len(pictures), count), count)
        painted = [paint_defects(pictures[index], random) for index in chosen]
        examples = list(progress(self.runtime.map(lambda pair: self.example(*pair, text), painted), "Learning", count))
        training = self.training(examples[0])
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

    revision = 2
    state_type = RempState

    @property
    def memory_depths(self) -> Sequence[float]:
        return self.options.depths if self.shares_backbone else self.options.memory_depths

    def usual_spread(self, typical_score: float) -> float:
        # As measured on good test images.
        return 0.14 * typical_score

    def encoders(self) -> list[ModuleSpec]:
        return self.with_memory(self.prior_encoder()) if self.options.language else [self.memory_encoder()]

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.papers.scorers import RempScorer

            return RempScorer(self.options, self.cells)

        switches = FUSION_OPTIONS | {"gpr", "ctb", "sparsity", "fallback"}
        return ModuleSpec(f"remp-ad {self.options.model_dump(include=switches)} {self.cells}", build)

    def learn(self, pictures: Sequence[np.ndarray], previous: RempState | None, progress: Progress) -> RempState:
        from oddspot.methods.papers.bank import build_bank

        language = self.learn_language(pictures, previous, progress)
        turns = TURNS[: max(1, self.options.turned_views // len(pictures))]
        views = [(index, turn) for index in range(len(pictures)) for turn in turns]
        encoder = self.encoders()[-1]

        def encode(view: tuple[int, int]) -> Arrays:
            picture = np.ascontiguousarray(turned(pictures[view[0]], view[1]))
            return self.encode_by(encoder, picture) | {"origin": np.array(view)}

        encoded = progress(self.runtime.map(encode, views), "Learning", len(views))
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

        switches = self.options.model_dump(include=FUSION_OPTIONS | {"neighbourhoods", "closest_share"})
        return ModuleSpec(f"musc {switches} {self.cells} {self._source}", build)

    def _others(self, encoded: Iterable[Arrays], pictures: Iterable[int]) -> Arrays:
        from oddspot.methods.papers.scorers import neighbourhood_tokens
        from oddspot.runtime.tracing import tensors

        tokens, views = [], []
        for features, picture in zip(map(tensors, encoded), pictures, strict=True):
            layers = neighbourhood_tokens(features[self._source], features["grid"], self.options.neighbourhoods)
            tokens.append(layers.numpy())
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
