"""The default method's memory: every view of every reference, patch by patch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from oddspot.methods.base import State
from oddspot.runtime import Arrays

# How the names of each level's arrays start, and how many times smaller its picture is.
LEVELS = {"": 1, "half_": 2}


@dataclass(frozen=True, kw_only=True)
class PatchBank(State):
    """Each array has a row for each view. Views with fewer patches than the largest are padded with zeros."""

    # (views, patches, width) tokens as bytes, and (views, patches) factors that bring each to unit length.
    codes: np.ndarray
    scales: np.ndarray
    # The same at half size, with two levels.
    half_codes: np.ndarray | None = None
    half_scales: np.ndarray | None = None
    # (views, patches): the backbone's attention. With it a view's features can be recalled. Format 1 had none.
    saliences: np.ndarray | None = None
    half_saliences: np.ndarray | None = None
    # What lies roughly where, by which views are retrieved.
    layouts: np.ndarray
    # The mean token.
    embeddings: np.ndarray
    # The SHA-256 of the view's pixels, so that a later fit need not encode it again.
    digests: np.ndarray
    # Only while a batch is scored together: 1 for its own images.
    joined: np.ndarray | None = None

    def row(self, view: int) -> Arrays:
        """One view's part of every array."""
        return {name: values[view] for name, values in self.arrays().items()}

    def rows(self) -> Iterator[Arrays]:
        """Every view's."""
        return map(self.row, range(len(self.views)))


def _as_bytes(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A byte to a value, which keeps cosines to four places."""
    codes = (tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True).clip(min=1e-9))).round()
    return codes.astype(np.int8), 1 / np.linalg.norm(codes, axis=1).clip(min=1)


def row_of(features: Arrays, picture: int, turn: int, digest: bytes = bytes(32)) -> Arrays:
    """What the bank keeps of one encoded view."""
    row = {
        "views": np.array([picture, turn, *features["grid"].shape], np.int64),
        "layouts": features["layout"],
        "embeddings": features["embedding"],
        "digests": np.frombuffer(digest, np.uint8),
    }
    for level in (level for level in LEVELS if f"{level}tokens" in features):
        row[f"{level}codes"], row[f"{level}scales"] = _as_bytes(features[f"{level}tokens"])
        row[f"{level}saliences"] = features[f"{level}salience"]
    return row


def trimmed(row: Arrays) -> Arrays:
    """Without the padding that a larger view of its bank gave it."""
    patches = int(row["views"][2:].prod())
    return row | {
        name: row[name][: patches // shrink**2]
        for level, shrink in LEVELS.items()
        for part in ("codes", "scales", "saliences")
        if (name := level + part) in row
    }


def features_of(row: Arrays) -> Arrays:
    """The reverse of `row_of`, but for the rounding to bytes."""
    row, grid = trimmed(row), np.zeros(row["views"][2:], np.float32)
    features = {"grid": grid, "layout": row["layouts"], "embedding": row["embeddings"]}
    for level in (level for level in LEVELS if f"{level}codes" in row):
        features[f"{level}tokens"] = row[f"{level}codes"] * row[f"{level}scales"][:, None]
        features[f"{level}salience"] = row[f"{level}saliences"]
    return features


def stacked(rows: Iterable[Arrays], count: int) -> PatchBank:
    """A bank of `count` rows. They are taken one at a time, so that it is in memory only once."""
    arrays: Arrays = {}
    for index, row in enumerate(rows):
        for name, values in row.items():
            if name not in arrays:
                arrays[name] = np.zeros((count, *values.shape), values.dtype)
            if (short := len(values) - arrays[name].shape[1]) > 0:
                arrays[name] = np.pad(arrays[name], [(0, 0), (0, short)] + [(0, 0)] * (values.ndim - 1))
            arrays[name][index, : len(values)] = values
    return PatchBank(**arrays)
