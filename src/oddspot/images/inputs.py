"""What can be given as an image."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
from PIL import Image

from oddspot.images.readers.failures import cause_of
from oddspot.images.readers.raster import values_of


@dataclass(frozen=True, slots=True)
class Source:
    """One file, or the files of one DICOM series, with the name that its results carry."""

    paths: tuple[Path, ...]
    name: str
    # What to call each path, where it means nothing to the user.
    labels: tuple[str, ...] = ()
    # If the one path is a ZIP archive: the files in it that make up this input.
    members: tuple[str, ...] = ()
    # Which volume is meant, if the files hold several.
    part: int | None = None
    # What the files beside it show to be wrong with this volume.
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Captured:
    """What `snapshot` took from an open file or a PIL image: the encoded content, or why there is none."""

    name: str | None
    content: bytes = field(default=b"", repr=False)
    error: str | None = None


Encoded = bytes | bytearray | memoryview
Input = str | os.PathLike[str] | Source | Captured | Image.Image | np.ndarray | Encoded | IO[bytes]


def is_open_file(item: object) -> TypeGuard[IO[Any]]:
    """Whether it can be read as a file is. Not all such objects derive from `io.IOBase`."""
    return callable(getattr(item, "read", None)) and not isinstance(item, os.PathLike)


def name_of(item: Input) -> str | None:
    """What an input's results are called. Pixels in memory have no name."""
    if isinstance(item, Source | Captured):
        return item.name
    if is_open_file(item):
        return name if isinstance(name := getattr(item, "name", None), str) else None
    return os.fspath(item) if isinstance(item, str | os.PathLike) else None


def _content(stream: IO[Any]) -> bytes:
    if isinstance(stream, io.TextIOBase):
        raise ValueError("the file is open as text; open it with mode 'rb'")
    # From the start, as Pillow reads it: a buffer that has just been written stands at its end.
    if hasattr(stream, "seekable") and stream.seekable():
        stream.seek(0)
    return bytes(stream.read())


def snapshot(item: Input) -> Input:
    """The input as it is now. A camera often refills one buffer, so this is taken before the next is asked for.

    It never raises: what cannot be captured fails later, in `read`, where it costs only its own result.
    """
    try:
        if isinstance(item, np.ndarray):
            return item.copy()
        if isinstance(item, Image.Image):
            return values_of(item)
        if isinstance(item, Encoded):
            return bytes(item)
        return Captured(name_of(item), _content(item)) if is_open_file(item) else item
    except Exception as error:
        return Captured(name_of(item), error=cause_of(error))
