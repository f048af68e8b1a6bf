"""Spreads a stream of work over threads, so that decoding overlaps inference."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from oddspot.errors import UsageError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_thread = threading.local()


@cache
def cores() -> int:
    """How many cores to use: all that this process may, or fewer if ODDSPOT_THREADS says so."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("ODDSPOT_THREADS", "").strip()
    if asked.lower() in ("", "auto"):
        return usable
    if not asked.isdecimal() or float(asked) < 1:
        raise UsageError(f"ODDSPOT_THREADS is auto or a whole number from 1 up, not {asked!r}")
    return int(min(float(asked), usable))


def in_worker() -> bool:
    """Whether this thread is one of a `worker_pool`, and so has one core and not all of them."""
    return getattr(_thread, "is_worker", False)


def worker_pool(count: int) -> ThreadPoolExecutor:
    """Threads for work that runs side by side, with a core each."""
    return ThreadPoolExecutor(count, "oddspot", lambda: setattr(_thread, "is_worker", True))


def beside(work: Callable[[], Outcome]) -> Callable[[], Outcome]:
    """Starts the work on a worker's thread, and gives a function that waits for its outcome."""
    pool = worker_pool(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


def is_live(items: object) -> bool:
    """Whether asking for the next item could wait, or have an effect: true of all but lists, arrays and their like."""
    return not isinstance(items, Sequence | Set | MappingView | np.ndarray)


def map_in_order(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    alone: Callable[[Item], bool] = lambda _: False,
    *,
    live: bool | None = None,
) -> Iterator[Outcome]:
    """Like `map`, on up to `workers` threads, holding only a few items at once.

    Items are only ever taken in the caller's thread, while it waits for a result. If taking one raises an error,
    the results of the earlier ones come first. An item for which `alone` is true runs with nothing beside it, gets
    every core, and may spread its own parts. So does the only item of a list.

    Live items are never read ahead: each runs alone, and its result is given before the next is asked for. To read
    ahead in this thread would hold a result back while the source waits, for ever if it waits for that result.
    To read ahead in another would break a source that is tied to its thread, and take items that nobody then wants.
    By default `is_live` decides, so pass `live=False` for a generator that is known never to wait.
    """
    if in_worker() or (is_live(items) if live is None else live):
        return (work(item) for item in items)
    return _side_by_side(work, items, workers, alone)


def _until_error(items: Iterable[Item], errors: list[Exception]) -> Iterator[Item]:
    try:
        # `yield from` would close the caller's generator when the consumer stops early.
        for item in items:  # noqa: UP028
            yield item
    except Exception as error:
        errors.append(error)


def _side_by_side(
    work: Callable[[Item], Outcome], items: Iterable[Item], workers: int, alone: Callable[[Item], bool]
) -> Iterator[Outcome]:
    errors: list[Exception] = []
    rest = _until_error(items, errors)
    first = list(islice(rest, 2))
    pending: deque[Future[Outcome]] = deque()
    pool = worker_pool(workers)
    try:
        for item in chain(first, rest):
            by_itself = len(first) == 1 or alone(item)
            while pending and (by_itself or len(pending) >= 2 * workers or pending[0].done()):
                yield pending.popleft().result()
            if by_itself:
                yield work(item)
            else:
                pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise errors[0]
