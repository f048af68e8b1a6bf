"""Writes a file so that a reader, or a kill at any moment, finds the old one or the new one, whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write beside `path`, and moves it into place if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        mode = draft.stat().st_mode
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        # Some writers make the file anew, for its owner alone.
        shutil.copymode(path, draft) if path.exists() else draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
