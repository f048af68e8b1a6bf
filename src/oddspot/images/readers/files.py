"""Encoded content, wherever it lies: on disk, in memory or in a ZIP archive, and perhaps gzipped."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from oddspot.errors import ImageError
from oddspot.images.readers.budget import most_bytes

GZIP = b"\x1f\x8b\x08"
CHUNK = 2**20
MOST_MEMBERS = 100_000


@dataclass(frozen=True, eq=False)
class File:
    """What a reader reads."""

    # What to call it in a message.
    label: str
    # Its bytes as they are stored, compressed or not.
    size: int
    open_stored: Callable[[], IO[bytes]]
    # The file on disk, which is the archive if `member` is set.
    path: Path | None = None
    member: str | None = None

    @classmethod
    def at(cls, path: Path, label: str | None = None) -> Self:
        """A file on disk."""
        if not path.is_file():
            raise ImageError("it is a folder, not an image" if path.is_dir() else "no such file")
        return cls(label or str(path), path.stat().st_size, lambda: path.open("rb"), path)

    @classmethod
    def holding(cls, content: bytes, label: str | None = None) -> Self:
        """A file in memory."""
        return cls(label or "image", len(content), partial(io.BytesIO, content))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, inflated as it is read if it is gzipped."""
        with self.open_stored() as stream:
            is_gzipped = stream.read(len(GZIP)) == GZIP
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_gzipped else stream

    @contextmanager
    def open_whole(self) -> Iterator[IO[bytes]]:
        """For a parser that seeks back and forth and believes the lengths that it finds."""
        with self.open() as stream:
            is_packed = isinstance(stream, gzip.GzipFile | zipfile.ZipExtFile)
            yield unpacked(stream, self.size) if is_packed else stream

    def members(self, names: Sequence[str] = ()) -> list["File"]:
        """The files in this ZIP archive, all or those that are named. They keep it open until they are dropped."""
        archive = zipfile.ZipFile(self.path or self.open_stored())
        if len(archive.filelist) > MOST_MEMBERS:
            raise ImageError(f"{len(archive.filelist):,} files in an archive is past the limit of {MOST_MEMBERS:,}")
        listed = [archive.getinfo(name) for name in names] or sorted(archive.filelist, key=lambda one: one.filename)
        return [
            File(
                f"{self.label}/{one.filename}",
                min(one.compress_size, self.size),
                partial(archive.open, one),
                self.path,
                one.filename,
            )
            for one in listed
            if not one.is_dir()
        ]

    def beside(self, name: str) -> "File":
        """The data file that a header names. It may not lie elsewhere, or a header could have any file read."""
        if self.path is None or self.member is not None:
            raise ImageError("its pixels are in a separate file, so give it by its path")
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ImageError("its data file lies outside its folder; put the two side by side")
        if not (self.path.parent / name).is_file():
            raise ImageError(f"its data file {name} is missing")
        return File.at(self.path.parent / name)


class Inflated(io.RawIOBase):
    """A zlib, gzip or bare deflate stream, inflated no further than it is read."""

    def __init__(self, stream: IO[bytes], *, has_header: bool = True) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj(32 + 15 if has_header else -15)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._stream.read(CHUNK // 16)
            chunk = self._inflater.decompress(packed, len(buffer))
            if chunk or not packed:
                buffer[: len(chunk)] = chunk
                return len(chunk)
        return 0


def unpacked(stream: IO[bytes], packed_size: int) -> io.BytesIO:
    """All of a stream that inflates, in memory, unless it outgrows what a file of that size may take."""
    whole = io.BytesIO()
    # The parser makes a copy, and the pixels are a third.
    limit = most_bytes(packed_size) // 3
    while chunk := stream.read(CHUNK):
        if whole.tell() + len(chunk) > limit:
            raise ImageError(f"it unpacks past the limit of {limit / 1e9:.1f} GB for a file of {packed_size:,} bytes")
        whole.write(chunk)
    whole.seek(0)
    return whole


def read_array(stream: IO[bytes], count: int, dtype: DTypeLike) -> np.ndarray:
    """The next `count` values. They are read a chunk at a time, so that inflating them makes no second copy."""
    values = np.empty(count, dtype)
    content = values.view(np.uint8).data
    for start in range(0, len(content), CHUNK):
        chunk = content[start : start + CHUNK]
        if stream.readinto(chunk) < len(chunk):  # type: ignore[attr-defined]
            raise ImageError("cannot be read: the file is cut off")
    return values
