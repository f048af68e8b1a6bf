"""A file's content at one moment: whether it is whole, and whether it is a new part."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from oddspot.images.readers.failures import cause_of

MOST_BYTES = 2**30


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
    """What a file held when it was read, or why that is no image."""

    # Its path below the watched folder.
    name: str
    stamp: Stamp
    content: bytes = field(default=b"", repr=False)
    error: str | None = None
    # None if it could not be read.
    sha256: str | None = None
    # The length without the zeros at the end, and the last bytes before them.
    written: int = 0
    tail: bytes = b""
    # Whether an event said that a writer had closed the file or moved it into place.
    is_closed: bool = False
    # Whether nothing more is to be expected, so that it is recorded as it is.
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
                stamp, content = Stamp.of(os.fstat(stream.fileno())), stream.read()
                if Stamp.of(os.fstat(stream.fileno())) != stamp:
                    return None
        except FileNotFoundError:
            return None
        except OSError as error:
            return cls(name, stamp, error=cause_of(error))
        written = content.rstrip(b"\0")
        return cls(name, stamp, content, None, hashlib.sha256(content).hexdigest(), len(written), written[-16:])

    @property
    def file_name(self) -> str:
        """Without its folders."""
        return self.name.rpartition("/")[2]

    @property
    def zeros(self) -> int:
        """How many it ends in."""
        return len(self.content) - self.written

    @property
    def mark(self) -> str:
        """What the history keeps of it, to know it again."""
        return " ".join(map(str, (*self.stamp, self.sha256)))

    def has_content_of(self, mark: str | None) -> bool:
        """Whether a marked version had the same bytes."""
        return mark is not None and mark.endswith(f" {self.sha256}")

    def is_new_since(self, mark: str | None) -> bool:
        """Whether the file has been written since a marked version of it."""
        if not mark:
            return True
        before = Stamp.in_mark(mark)
        if self.sha256 and not self.has_content_of(mark):
            return True
        # The same bytes are a new part if they were written again. They are none after a change of owner, or when a
        # program that copied the file has set its time back to the original's.
        return self.stamp.modified > before.modified or (self.is_closed and self.stamp != before)

    def continues(self, earlier: "Version") -> bool:
        """Whether this is the same image with more written. A writer may go back to a header, but not to the tail."""
        if not self.sha256 or not earlier.written:
            return True
        is_mended = self.written == earlier.written and self.sha256 != earlier.sha256 and earlier.error is not None
        return (self.written > earlier.written or is_mended) and self.content.endswith(earlier.tail, 0, earlier.written)
