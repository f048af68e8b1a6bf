"""The default method's memory: every view of every reference, patch by patch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from oddspot.methods.base import State
from oddspot.runtime import Arrays


@dataclass(frozen=True, kw_only=True)
class PatchBank(State):
    """Each array has a row for each view. Views with fewer patches than the largest are padded with zeros."""

    # (views, patches, width) tokens as bytes, and (views, patches) factors that bring each to unit length.
    codes: np.ndarray
    scales: np.ndarray
    # The same at half size, with two levels.
    half_codes: np.ndarray | None = None
    half_scales: np.ndarray | None = None
    # What lies roughly where, by which views are retrieved.
    layouts: np.ndarray
    # The mean token.
    embeddings: np.ndarray
    # The SHA-256 of the view's pixels, so that a later fit need not encode it again.
    digests: np.ndarray
    # Only while a batch is scored together: 1 for its own images.
    joined: np.ndarray | None = None

    def rows(self) -> Iterator[Arrays]:
        """Each view's part of every array."""
        return ({name: values[view] for name, values in self.arrays().items()} for view in range(len(self.views)))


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
    row["codes"], row["scales"] = _as_bytes(features["tokens"])
    if "half_tokens" in features:
        row["half_codes"], row["half_scales"] = _as_bytes(features["half_tokens"])
    return row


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
