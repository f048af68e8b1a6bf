"""How long work reports itself, without the library knowing of any terminal."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

Step = TypeVar("Step")


class Progress(Protocol):
    """Passes the steps through, and may show how far they have come."""

    def __call__(self, steps: Iterable[Step], label: str, total: int | None) -> Iterator[Step]: ...


def silent(steps: Iterable[Step], label: str, total: int | None) -> Iterator[Step]:
    """Shows nothing."""
    return iter(steps)
