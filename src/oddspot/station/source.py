"""Tells from a source's name what kind it is."""

import os
import re
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.sources.camera import Camera
from oddspot.sources.live import LiveSource
from oddspot.sources.recording import Recording
from oddspot.sources.watched.folder import PATIENCE_SECONDS, WatchedFolder


def source_at(
    place: int | str | os.PathLike[str],
    *,
    frame_step: int = 1,
    only: str | None = None,
    patience: float = PATIENCE_SECONDS,
    poll: bool = False,
    once: bool = False,
    move_to: str | os.PathLike[str] | None = None,
) -> LiveSource:
    """A `WatchedFolder`, a `Recording` or a `Camera`, each of which describes its own keywords.

    Parameters
    ----------
    place : path, int or str
        A folder, a video file, a camera's index or device, or a stream's address.

    Raises
    ------
    UsageError
        If it is none of these, or a keyword is for another kind.
    """
    text = str(place) if isinstance(place, int) else os.fspath(place)
    # `Path.is_dir` would repeat an address that is too long for a path, password and all.
    if not isinstance(place, int) and os.path.isdir(text):  # noqa: PTH112
        if frame_step != 1:
            raise UsageError("a frame step is for a video or a camera, not for a folder")
        return WatchedFolder(text, only=only, patience=patience, poll=poll, once=once, move_to=move_to)
    source: LiveSource
    if index := re.fullmatch(r"(?:/dev/video)?([0-9]{1,3})", text):
        source = Camera(int(index[1]), frame_step=frame_step)
    elif os.path.isfile(text):  # noqa: PTH113
        source = Recording(Path(text), frame_step=frame_step)
    elif "://" in text or re.search(":.*[@?]", text):
        source = Camera(text, frame_step=frame_step)
    else:
        raise UsageError(f"{text}: no such folder or video")
    if only or poll or move_to or patience != PATIENCE_SECONDS or (once and isinstance(source, Camera)):
        raise UsageError("--only, --patience, --poll, --once and --move-to are for a folder")
    return source
