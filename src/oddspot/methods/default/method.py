"""A patch memory of the references, turned and mirrored, searched only where it is most like the image."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from oddspot.config.options import DefaultOptions
from oddspot.images.transforms.turns import TILTS, TURNS, turned
from oddspot.methods.base import Method
from oddspot.methods.default.bank import PatchBank, features_of, row_of, stacked, trimmed
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress, silent
from oddspot.support.sampling import evenly
from oddspot.support.spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

# Turned copies stand in for variety. Past this many views the references bring their own.
VIEWS_WITH_TURNS = 512
MOST_JOINING = 128


class DefaultMethod(Method[DefaultOptions, PatchBank]):
    """docs/how-it-works.md describes it."""

    state_type = PatchBank
    takes_members = True

    @property
    def step(self) -> int:
        return self.patch * 2 ** (self.options.levels - 1)

    def encoders(self) -> list[ModuleSpec]:
        def build() -> "nn.Module":
            from oddspot.methods.default.encoder import Encoder

            return Encoder(self.backbone, self.options)

        read = self.options.model_dump(include={"levels", "token_depths", "attention_depths", "attention_power"})
        return [ModuleSpec(f"default {self.backbone.digest} {self.backbone.shape} {read}", build)]

    def matcher(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.default.matcher import Matcher

            return Matcher(self.options, gives_residuals=self.gives_residuals)

        read = self.options.model_dump(include={"levels", "views", "fading_views"})
        return ModuleSpec(f"default {read} {self.gives_residuals}", build)

    def usual_spread(self, typical_score: float) -> float:
        # Measured to be about the same for simple and varied parts, whatever their typical score.
        return 0.068

    def learn(self, pictures: Sequence[np.ndarray], previous: PatchBank | None, progress: Progress) -> PatchBank:
        turns = (TURNS[0], *TILTS, *TURNS[1:]) if self.pose and self.pose.is_fixed_and_rigid else TURNS
        return self._bank(pictures, turns[: max(1, VIEWS_WITH_TURNS // len(pictures))], previous, progress)

    def remember(self, pictures: Sequence[np.ndarray], previous: PatchBank | None) -> PatchBank:
        return self._bank(pictures, TURNS[:1], previous, silent)

    def recall(self, state: PatchBank | None, index: int, picture: np.ndarray) -> Arrays:
        if state is None or state.saliences is None:
            return self.encode(picture)
        # A picture's first view is the picture as it came.
        return features_of(state.row(int(np.searchsorted(state.views[:, 0], index))))

    def _bank(
        self, pictures: Sequence[np.ndarray], turns: Sequence[int], previous: PatchBank | None, progress: Progress
    ) -> PatchBank:
        rows = previous.rows() if previous and previous.saliences is not None else ()
        known = {row["digests"].tobytes(): row for row in rows}

        def row_for(view: tuple[int, int]) -> Arrays:
            index, turn = view
            picture = np.ascontiguousarray(turned(pictures[index], turn))
            digest = hashlib.sha256(str(picture.shape).encode() + picture.tobytes()).digest()
            if row := known.get(digest):
                return trimmed(row) | {"views": np.array([index, turn, *row["views"][2:]], np.int64)}
            return row_of(self.encode(picture), index, turn, digest)

        views = [(index, turn) for index in range(len(pictures)) for turn in turns]
        return stacked(progress(self.runtime.map(row_for, views), "Learning", len(views)), len(views))

    def joined(
        self, state: PatchBank, first: int, scores: np.ndarray, features: Callable[[int], Arrays]
    ) -> tuple[PatchBank, list[int]]:
        # A fixed share would let defects in when most of the batch is bad.
        normal = np.flatnonzero(scores <= 1)
        chosen = normal[evenly(len(normal), MOST_JOINING)].tolist()
        rows = [*state.rows(), *(row_of(features(index), first + i, 0) for i, index in enumerate(chosen))]
        state = stacked(rows, len(rows))
        return replace(state, joined=(state.views[:, 0] >= first).astype(np.float32)), chosen
