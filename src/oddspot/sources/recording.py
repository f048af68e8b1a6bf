"""A video file as a station's source."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.images.inputs import Captured, Source
from oddspot.sources.files import content_digest
from oddspot.sources.live import Arrival, LiveSource, Marks
from oddspot.sources.video import checked_step, frames_of, is_video

ENDED_BADLY = "error"


class Recording(LiveSource):
    """A video file. It waits for the model, so no frame is dropped, and after a restart it carries on.

    Parameters
    ----------
    path : path
    frame_step : int, default 1
        Score every so many frames, from frame 0.
    """

    def __init__(self, path: str | os.PathLike[str], *, frame_step: int = 1) -> None:
        self._video, self._step = Source((Path(path),), os.fspath(path)), checked_step(frame_step)
        if not is_video(self._video):
            raise UsageError(f"{path} is not a video; to watch images, name their folder")
        self.name, self._digest = os.path.realpath(path), ""
        self._frames: Iterator[tuple[int | None, Captured]] = iter(())

    def open(self, marks: Marks, own_files: Sequence[Path]) -> None:
        # The mark goes by content, so that a new recording under an old name starts from its first frame.
        self._digest, self.is_finished = content_digest(self._video) or "", False
        if (mark := marks.get(self._digest)) != ENDED_BADLY:
            last = int(mark or -1)
            self._frames = frames_of(self._video, lambda number: number > last and number % self._step == 0)

    def take(self, seconds: float) -> Arrival | None:
        for number, frame in self._frames:
            return Arrival.of_frame(frame, (self._digest, ENDED_BADLY if number is None else str(number)))
        self.is_finished = True
        return None

    def close(self) -> None:
        self._frames = iter(())
