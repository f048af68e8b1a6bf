"""Keeps a batch out of memory while it waits for its last input."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from oddspot.pipeline.scored import ScoredInput

IN_MEMORY_BYTES = 64 * 2**20


class BatchSpool:
    """Scored inputs by number, in a nameless file that only this process can reach."""

    def __init__(self, file: IO[bytes], inputs: Iterable[ScoredInput]) -> None:
        self._file = file
        self._offsets: list[int] = []
        for scored in inputs:
            self._offsets.append(file.seek(0, 2))
            pickle.dump(scored, file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> ScoredInput:
        self._file.seek(self._offsets[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[ScoredInput]:
        return map(self.__getitem__, range(len(self)))


@contextmanager
def spooled(inputs: Iterable[ScoredInput]) -> Iterator[BatchSpool]:
    """Takes all the inputs at once. The file goes when the block ends."""
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        yield BatchSpool(file, inputs)
