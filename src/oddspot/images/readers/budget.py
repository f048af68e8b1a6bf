"""Bounds the memory that decoded pixels take, for one file and over all threads.

A reader calls `reserve` with its header's figures before it decodes. The bytes stay reserved until the scan is dropped.
"""

import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from oddspot.errors import ImageError
from oddspot.images.scan import check_size

BUDGET = 1_400_000_000
# A file may take more than the budget only if it is large itself. Real scans compress by less than ten.
MOST_EXPANSION = 100
# Smaller inputs are not counted, so that a camera's frame never waits for a volume.
NEGLIGIBLE = 50_000_000
# What scoring keeps of each frame: a picture at the working size.
KEPT_OF_A_FRAME = 250_000
# A thread may keep its scan while it waits for this very read, so a wait ends when nothing has moved for so long.
PATIENCE_SECONDS = 30.0


def most_bytes(file_size: int) -> int:
    """The most memory that a file of this size may take."""
    return max(BUDGET, MOST_EXPANSION * file_size)


class _Ledger:
    def __init__(self) -> None:
        # Its lock is re-entrant, as it must be: the garbage collector may give bytes back at any moment.
        self.changed = threading.Condition()
        self.held: Counter[threading.Thread] = Counter()
        self.decoding = 0
        self.takings = 0

    def take(self, size: int) -> None:
        thread = threading.current_thread()
        with self.changed:
            # Only a thread that holds nothing waits, so no two threads can wait for each other.
            while not self.held[thread] and 0 < self.held.total() > BUDGET - size:
                takings = self.takings
                if not self.changed.wait(PATIENCE_SECONDS) and not self.decoding and takings == self.takings:
                    break
            self.held[thread] += size
            self.decoding += 1
            self.takings += 1

    def decoded(self, count: int) -> None:
        with self.changed:
            self.decoding -= count
            self.changed.notify_all()

    def give_back(self, thread: threading.Thread, size: int) -> None:
        with self.changed:
            self.held = self.held - Counter({thread: size})
            self.changed.notify_all()


_ledger = _Ledger()


def _start_afresh() -> None:
    global _ledger
    _ledger = _Ledger()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class Lease:
    """One input's share of the budget."""

    def __init__(self, file_size: int) -> None:
        self.file_size, self.ledger = file_size, _ledger
        self.returns: list[weakref.finalize] = []

    def take(self, size: int) -> None:
        if size > (limit := most_bytes(self.file_size)):
            raise ImageError(
                f"its pixels would take {size / 1e9:.1f} GB, past the limit of {limit / 1e9:.1f} GB for a file "
                f"of {self.file_size:,} bytes"
            )
        if size > NEGLIGIBLE:
            self.ledger.take(size)
            self.returns.append(weakref.finalize(self, self.ledger.give_back, threading.current_thread(), size))


_lease: ContextVar[Lease | None] = ContextVar("lease", default=None)


@contextmanager
def leased(file_size: int) -> Iterator[Lease]:
    """Collects what is reserved inside it. Whoever keeps the lease keeps the bytes, unless the read fails."""
    token = _lease.set(lease := Lease(file_size))
    try:
        yield lease
    except BaseException:
        for give_back in lease.returns:
            give_back()
        raise
    finally:
        _lease.reset(token)
        if lease.returns:
            lease.ledger.decoded(len(lease.returns))


def count_file(size: int) -> None:
    """Tell the budget of the data file that a header names, as it adds to what the input may take."""
    if lease := _lease.get():
        lease.file_size += size


def reserve(height: int, width: int, frames: int, channels: int, dtype: DTypeLike, *, decoder: int = 0) -> None:
    """Refuse what is past a limit, and wait until there is room for the rest.

    `decoder` is what the decoder needs beside its output, in bytes for each pixel of one frame.
    """
    check_size(height, width, frames)
    depth = np.dtype(dtype).itemsize
    # One frame at a time is copied to be resized, and a deep one is first turned into floats.
    working = max(decoder, 4 if depth == 1 else 4 * channels + 4)
    if lease := _lease.get():
        lease.take(height * width * (frames * channels * depth + working) + frames * KEPT_OF_A_FRAME)
