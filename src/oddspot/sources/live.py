"""What a station asks of the place that its parts come from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from oddspot.images.inputs import Captured


class Marks(Protocol):
    """A source's own notes in the history, which outlast the station."""

    def get(self, name: str) -> str | None: ...

    def of(self, names: Iterable[str]) -> dict[str, str]: ...

    def update(self, values: Mapping[str, str]) -> None: ...


@dataclass(frozen=True)
class Arrival:
    """One part's image, held in memory so that the bytes that are hashed are the bytes that are scored."""

    image: Captured
    sha256: str | None
    # What the serial is taken from. A frame has none.
    file_name: str | None = None
    # The name and value of a mark, to be written with the part's record or not at all.
    mark: tuple[str, str] | None = None

    @classmethod
    def of_frame(cls, frame: Captured, mark: tuple[str, str] | None = None) -> Self:
        """From a video or a camera."""
        return cls(frame, None if frame.error else hashlib.sha256(frame.content).hexdigest(), mark=mark)


class LiveSource:
    """A station calls `open`, then `take`, `confirm` and `recorded` for each part, and `close`, all in one thread.

    Attributes
    ----------
    name : str
        Safe to show. The source's marks are kept under it.
    fault : str or None
        What is wrong now. The source keeps trying.
    dropped : int
        How many images were gone before they could be scored.
    is_finished : bool
        Whether no more parts will come.
    """

    name: str
    fault: str | None = None
    dropped = 0
    is_finished = False

    def open(self, marks: Marks, own_files: Sequence[Path]) -> None:
        """Start. `own_files` are the station's, and are no input."""

    def take(self, seconds: float) -> Arrival | None:
        """The next part, or None if there is none within this time."""
        raise NotImplementedError

    def confirm(self, arrival: Arrival, error: str | None) -> bool:
        """Whether the part that was just scored is to be recorded. If not, it will come again."""
        return True

    def recorded(self, arrival: Arrival, id: int, verdict: str) -> None:
        """The part is in the history."""

    def close(self) -> None:
        """Stop."""
