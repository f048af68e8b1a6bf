"""The files that may still be being written, each with the time at which to look at it again."""

import heapq
import time
from dataclasses import dataclass, field
from itertools import count

from oddspot.sources.watched.versions import Stamp


@dataclass
class Wait:
    """One file, for as long as it keeps one stamp."""

    name: str
    stamp: Stamp | None
    # For how long it must stay as it is before it is read.
    seconds: float
    is_closed: bool = False
    since: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        """For how long it has been as it is, on this machine's clock: a share's may be wrong."""
        return time.monotonic() - self.since


class WaitingFiles:
    """A file has one wait at a time. Not safe from several threads."""

    def __init__(self) -> None:
        self._waits: dict[str, Wait] = {}
        self._queue: list[tuple[float, int, Wait]] = []
        self._order = count()

    def __len__(self) -> int:
        return len(self._waits)

    def get(self, name: str) -> Wait | None:
        """The file's wait, if it has one."""
        return self._waits.get(name)

    def add(self, wait: Wait, seconds: float) -> None:
        """In place of the file's earlier wait. It is due after this time."""
        self._waits[wait.name] = wait
        heapq.heappush(self._queue, (time.monotonic() + seconds, next(self._order), wait))

    def discard(self, name: str) -> None:
        """Forgets a file."""
        self._waits.pop(name, None)

    def seconds_to_next(self) -> float:
        """Until one is due."""
        return self._queue[0][0] - time.monotonic() if self._queue else float("inf")

    def pop_due(self) -> Wait | None:
        """The one that has been due for longest."""
        while self.seconds_to_next() <= 0:
            wait = heapq.heappop(self._queue)[2]
            if self._waits.get(wait.name) is wait:
                return self._waits.pop(wait.name)
        return None
