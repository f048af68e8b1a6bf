"""How long work reports itself, without the library knowing of any terminal."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

Step = TypeVar("Step")


class Progress(Protocol):
    def __call__(self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]: ...


def silent(steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
    return iter(steps)
