"""Ways to write files that lose nothing."""

import filecmp
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from oddspot.errors import UsageError

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Gives a path to write beside `path`, and moves it into place if the block ends well.

    A reader, or a kill at any moment, finds the old file or the new one, whole. It gets the
    permissions of `like`, or else keeps its own.
    """
    path, like = path.resolve(), like or path
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        mode = draft.stat().st_mode
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        # Some writers make the file anew, for its owner alone.
        shutil.copymode(like, draft) if like.exists() else draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def digest_of(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one file after another."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as stream:
            hashlib.file_digest(stream, lambda: total)
    return total.hexdigest()


def back_up(path: Path) -> Path:
    """Copies a file to NAME.bak, or NAME.2.bak and so on. No earlier backup is lost, and none is made twice."""
    for number in count(1):
        backup = path.with_name(f"{path.name}.bak" if number == 1 else f"{path.name}.{number}.bak")
        if not os.path.lexists(backup):
            with replacing(backup, like=path) as draft:
                shutil.copyfile(path, draft)
            break
        if backup.is_file() and filecmp.cmp(path, backup, shallow=False):
            break
    return backup


def lock_for(path: Path) -> "BaseFileLock":
    """Keeps other threads and processes from changing a file. A thread that holds it may take it again."""
    from filelock import FileLock

    path = path.resolve()
    return FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)


@contextmanager
def only_writer(path: Path) -> Iterator[None]:
    """Holds a file's lock, or refuses at once if another run does."""
    lock = lock_for(path)
    try:
        lock.acquire(timeout=0)
    except TimeoutError as error:
        raise UsageError(f"another run is writing {path}") from error
    try:
        yield
    finally:
        lock.release()


def check_folder(folder: Path) -> None:
    """Makes a folder and tries writing in it, so as to fail before long work and not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write to {folder}: {cause}") from error


def check_output(path: Path, ending: str) -> None:
    """Refuses to write over anything but a file with this ending."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file that ends in {ending}")
    if path.exists() and path.suffix != ending:
        raise UsageError(f"{path} exists and does not end in {ending}, so it is not overwritten")
    check_folder(path.parent)
