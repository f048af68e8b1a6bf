"""A video file as a stream of frames, each an input of its own."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path

import cv2
import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Captured, Input, Source
from oddspot.images.readers.failures import cause_of
from oddspot.images.readers.files import File
from oddspot.images.readers.formats import sniff
from oddspot.images.scan import check_size
from oddspot.sources.files import source_of

FRAME_MARK = "#frame="
# Only AVI counts its frames. Elsewhere the length is the longest track's, and the sound may outlast the picture.
SPARE_SECONDS = 0.5
FAILURES = (ImageError, OSError, cv2.error)


def checked_step(frame_step: int) -> int:
    """Raises `UsageError` unless it is 1 or more."""
    if not isinstance(frame_step, Integral) or frame_step < 1:
        raise UsageError(f"the frame step is a whole number from 1 up, not {frame_step!r}")
    return int(frame_step)


def silence_decoder() -> None:
    """OpenCV and FFmpeg would print to the terminal themselves, at times an address with its password."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def as_input(stream_name: str, number: int, bgr: np.ndarray) -> Captured:
    """A frame as a PPM file in memory, which is its RGB pixels behind a short header."""
    header = b"P6\n%d %d\n255\n" % (bgr.shape[1], bgr.shape[0])
    return Captured(f"{stream_name}{FRAME_MARK}{number}", header + cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB).tobytes())


def is_video(source: Source) -> bool:
    """By its content. A playlist is none, so no file can make the decoder fetch anything."""
    try:
        return len(source.paths) == 1 and sniff(File.at(source.paths[0])) == "video"
    except Exception:  # Reading it as an image gives the cause, in its own row.
        return False


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    silence_decoder()
    with path.open("rb") as stream:
        # Given a name, FFmpeg would look in it for a protocol or a pattern.
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise ImageError("the video is damaged or cut off, or its codec is not one that OpenCV reads")
            check_size(int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)))
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield capture
        finally:
            capture.release()


def frame_count(video: Source) -> int:
    """What its header says, which may be an estimate. At least 1, for the row of a damaged one."""
    with suppress(*FAILURES), _opened(video.paths[0]) as capture:
        return max(1, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
    return 1


def _check_length(path: Path, capture: cv2.VideoCapture, frames: int, seconds: float) -> None:
    """The decoder ends a damaged video as quietly as a whole one."""
    if not frames:
        raise ImageError("the video has no frame that OpenCV can decode")
    with path.open("rb") as stream:
        seconds += 0 if stream.read(4) == b"RIFF" else SPARE_SECONDS
    promised = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    # Where the frame rate varies, `promised` is only an estimate, so the time has to fall short too.
    if frames < promised and seconds * capture.get(cv2.CAP_PROP_FPS) + 1.5 < promised:
        raise ImageError(f"the video is damaged or cut off: it ends after {frames:,} of {promised:,} frames")


def frames_of(video: Source, wanted: Callable[[int], bool]) -> Iterator[tuple[int | None, Captured]]:
    """Each wanted frame with its number, from 0. A damaged video ends with an unnumbered input that holds the error."""
    number, seconds = 0, 0.0
    try:
        with _opened(video.paths[0]) as capture:
            while capture.grab():
                seconds = max(seconds, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
                if wanted(number):
                    is_decoded, bgr = capture.retrieve()
                    if not is_decoded:
                        raise ImageError(f"frame {number} cannot be decoded")
                    yield number, as_input(video.name, number, bgr)
                number += 1
            _check_length(video.paths[0], capture, number, seconds)
    except FAILURES as error:
        yield None, Captured(video.name, error=cause_of(error))


def with_frames(items: Iterable[Input], frame_step: int = 1) -> Iterator[Input]:
    """The inputs, with each video file replaced by every `frame_step`th frame. Takes items only as it needs them."""
    step = checked_step(frame_step)

    def inputs_of(item: Input) -> Iterable[Input]:
        if (source := source_of(item)) and is_video(source):
            return (frame for _, frame in frames_of(source, lambda number: number % step == 0))
        return [item]

    return (one for item in items for one in inputs_of(item))
