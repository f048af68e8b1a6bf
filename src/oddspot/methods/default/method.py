"""A patch memory of the references, turned and mirrored, searched only where it is most like the image."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oddspot.config.settings import DefaultOptions
from oddspot.images.transforms.turns import TURNS, turned
from oddspot.methods.base import Method, ModuleSpec, References, evenly
from oddspot.runtime import Arrays

if TYPE_CHECKING:
    from torch import nn

# Turned copies stand in for variety. Past this many views the references bring their own.
VIEWS_WITH_TURNS = 512
MOST_JOINING = 128


def _stacked(rows: Iterable[Mapping[str, np.ndarray]], count: int) -> Arrays:
    """One array for each name, with views that have fewer patches padded with zeros."""
    state: Arrays = {}
    for index, row in enumerate(rows):
        for name, values in row.items():
            if name not in state:
                state[name] = np.zeros((count, *values.shape), values.dtype)
            if (short := len(values) - state[name].shape[1]) > 0:
                state[name] = np.pad(state[name], [(0, 0), (0, short)] + [(0, 0)] * (values.ndim - 1))
            state[name][index, : len(values)] = values
    return state


def _rows(state: Mapping[str, np.ndarray]) -> Iterator[Arrays]:
    return ({name: values[i] for name, values in state.items()} for i in range(len(state.get("views", ()))))


class DefaultMethod(Method[DefaultOptions]):
    takes_members = True

    @property
    def step(self) -> int:
        return self.patch * 2 ** (self.options.levels - 1)

    def encoders(self) -> list[ModuleSpec]:
        def build() -> "nn.Module":
            from oddspot.methods.default.modules import Encoder

            return Encoder(self.backbone, self.options.levels)

        return [ModuleSpec(f"default {self.backbone.digest} {self.options.levels}", build)]

    def scorer(self) -> ModuleSpec:
        def build() -> "nn.Module":
            from oddspot.methods.default.modules import Scorer

            return Scorer(self.options.levels, self.options.views)

        return ModuleSpec(f"default {self.options.levels} {self.options.views}", build)

    def usual_spread(self, typical_score: float) -> float:
        # Measured to be about the same for simple and varied parts, whatever their typical score.
        return 0.068

    def _row(self, features: Arrays, picture: int, turn: int, digest: bytes = bytes(32)) -> Arrays:
        row = {
            "views": np.array([picture, turn, *features["grid"].shape], np.int64),
            "layouts": features["layout"],
            "embeddings": features["embedding"],
            "digests": np.frombuffer(digest, np.uint8),
        }
        for level in range(self.options.levels):
            # A byte to a value, which keeps cosines to four places.
            tokens = features[f"tokens{level}"]
            codes = (tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True).clip(min=1e-9))).round()
            row[f"bank{level}"] = codes.astype(np.int8)
            row[f"scales{level}"] = 1 / np.linalg.norm(codes, axis=1).clip(min=1)
        return row

    def learn(self, references: References) -> Arrays:
        pictures = references.pictures
        turns = TURNS[: max(1, VIEWS_WITH_TURNS // len(pictures))]
        known = {row["digests"].tobytes(): row for row in _rows(references.previous)}

        def row_for(view: Sequence[int]) -> Arrays:
            index, turn = view
            picture = np.ascontiguousarray(turned(pictures[index], turn))
            digest = hashlib.sha256(str(picture.shape).encode() + picture.tobytes()).digest()
            if row := known.get(digest):
                return row | {"views": np.array([index, turn, *row["views"][2:]], np.int64)}
            return self._row(self.encode(picture), index, turn, digest)

        views = [(index, turn) for index in range(len(pictures)) for turn in turns]
        return _stacked(references.progress(self.runtime.map(row_for, views), "Learning", len(views)), len(views))

    def joined(
        self, state: Arrays, first: int, scores: np.ndarray, features: Callable[[int], Arrays]
    ) -> tuple[Arrays, list[int]]:
        # A fixed share would let defects in when most of the batch is bad.
        normal = np.flatnonzero(scores <= 1)
        chosen = normal[evenly(len(normal), MOST_JOINING)].tolist()
        rows = [*_rows(state), *(self._row(features(index), first + i, 0) for i, index in enumerate(chosen))]
        state = _stacked(rows, len(rows))
        return state | {"joined": (state["views"][:, 0] >= first).astype(np.float32)}, chosen
