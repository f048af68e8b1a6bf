"""A file's content at one moment: whether it is whole, and whether it is a new part."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from oddspot.images.readers.failures import cause_of

MOST_BYTES = 2**30
# How a JPEG and a PNG end. Cameras pad files with zeros after that.
END_MARKS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND\xaeB`\x82"}


class Stamp(NamedTuple):
    """What changes when a file does. A writer can set `modified` to any time, but not `touched`."""

    size: int
    modified: int
    touched: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        """From `os.stat`."""
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @classmethod
    def at(cls, path: str | Path) -> Self | None:
        """None unless a plain file is there. Opening a pipe could wait for ever."""
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return None
        return cls.of(status) if stat.S_ISREG(status.st_mode) else None

    @classmethod
    def in_mark(cls, mark: str) -> Self:
        """From `Version.mark`."""
        return cls(*map(int, mark.split()[:3]))


@dataclass(eq=False)
class Version:
    """What a file held when it was read, or why it could not be."""

    # Its path below the watched folder.
    name: str
    stamp: Stamp
    content: bytes = field(default=b"", repr=False)
    error: str | None = None
    # Whether an event said that a writer had closed the file or moved it into place.
    is_closed: bool = False
    # Whether it has stayed like this for so long that nothing more is to be expected.
    is_final: bool = False
    earlier_name: str | None = None
    was_renamed: bool = False

    @classmethod
    def read(cls, folder: Path, name: str) -> Self | None:
        """None if the file is gone, or changed while it was read."""
        if not (stamp := Stamp.at(folder / name)):
            return None
        if stamp.size > MOST_BYTES:
            return cls(name, stamp, error=f"the file is past a station's limit of {MOST_BYTES // 2**30} GB")
        try:
            with (folder / name).open("rb") as stream:
                stamp = Stamp.of(os.fstat(stream.fileno()))
                content = stream.read()
                return cls(name, stamp, content) if Stamp.of(os.fstat(stream.fileno())) == stamp else None
        except FileNotFoundError:
            return None
        except OSError as error:
            return cls(name, stamp, error=cause_of(error))

    @cached_property
    def sha256(self) -> str | None:
        """Of the content."""
        return None if self.error else hashlib.sha256(self.content).hexdigest()

    @property
    def mark(self) -> str:
        """What the history keeps of it, to know it again."""
        return " ".join(map(str, (*self.stamp, self.sha256)))

    def has_content_of(self, mark: str | None) -> bool:
        """Whether a marked version had the same bytes."""
        return mark is not None and mark.endswith(f" {self.sha256}")

    def is_new_since(self, mark: str | None) -> bool:
        """Whether this is another part than the one that was last recorded under its name."""
        if not mark:
            return True
        before = Stamp.in_mark(mark)
        if not self.error and not self.has_content_of(mark):
            return True
        # The same bytes are a new part if they were written again. They are none after a change of owner, or when a
        # program that copied the file has set its time back to the original's.
        return self.stamp.modified > before.modified or (self.is_closed and self.stamp != before)

    @cached_property
    def written(self) -> int:
        """The length without the zeros at the end, which may be room that the writer has yet to fill."""
        return len(self.content.rstrip(b"\0"))

    @property
    def unfilled(self) -> int:
        """How many zeros at the end a decoder would take for pixels."""
        end = END_MARKS.get(self.content[:2])
        return 0 if end and self.content.endswith(end, 0, self.written) else len(self.content) - self.written


@dataclass(frozen=True)
class Unreadable:
    """What is kept of a version that did not decode, until it is clear whether the writer had finished."""

    error: str
    sha256: str | None
    # Its last bytes, and where they ended. A writer may go back to mend a header, but not these.
    tail: bytes
    written: int

    @classmethod
    def of(cls, version: Version, error: str) -> Self:
        """Without the bulk of its content."""
        return cls(error, version.sha256, version.content[: version.written][-16:], version.written)

    def grew_into(self, version: Version) -> bool:
        """Whether a later version is the same image with more written, and not the next part's."""
        return version.error is not None or version.content[: self.written].endswith(self.tail)
