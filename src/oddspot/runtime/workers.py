"""Spreads a stream of work over threads, so that decoding overlaps inference."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_thread = threading.local()


@cache
def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("ODDSPOT_THREADS") or usable))


def in_worker() -> bool:
    return getattr(_thread, "is_worker", False)


def worker_pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "oddspot", lambda: setattr(_thread, "is_worker", True))


def map_in_order(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    alone: Callable[[Item], bool] = lambda _: False,
) -> Iterator[Outcome]:
    """Like `map`, holding only a few items at once.

    An item for which `alone` is true runs with nothing beside it, and may spread its own parts.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or in_worker():
        yield from map(work, chain(first, items))
        return
    pending: deque[Future[Outcome]] = deque()
    pool = worker_pool(workers)
    try:
        for item in chain(first, items):
            by_itself = alone(item)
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
