"""Gives each image that is written into a folder once, as soon as it is whole."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from oddspot.errors import OddspotError, UsageError
from oddspot.images.inputs import Captured
from oddspot.sources.live import Arrival, LiveSource, Marks
from oddspot.sources.watched import names
from oddspot.sources.watched.doubts import Doubts
from oddspot.sources.watched.events import Events
from oddspot.sources.watched.moving import Mover
from oddspot.sources.watched.polling import Poller
from oddspot.sources.watched.versions import Stamp, Version
from oddspot.sources.watched.waiting import Wait, WaitingFiles

POLL_SECONDS, SETTLE_SECONDS, PATIENCE_SECONDS = 0.1, 0.25, 10.0
# A file that a writer is known to hold open gets this many times the patience.
PATIENCE_WHILE_OPEN = 6
# Files are read as they are closed, as a camera may soon write over them. Past this much, they wait on the disk.
MOST_FILES_HELD, MOST_BYTES_HELD = 256, 64 * 2**20


class WatchedFolder(LiveSource):
    """A folder and those below it. What it holds at the start and is not yet recorded comes too, oldest first.

    A file is whole once it has stopped changing and decodes. It has stopped when its writer closes it or, where no
    event says so, after a quarter of a second without change.

    Parameters
    ----------
    path : path
    only : str, optional
        A pattern such as "*_top.png" that a file's name must match.
    patience : float, default 10
        For how many seconds a file that does not decode must stay as it is to be recorded as an error.
    poll : bool, default False
        Use no events, as on a network share.
    once : bool, default False
        Finish when the folder holds nothing that is not recorded.
    move_to : path, optional
        Move each recorded file into the folder of its verdict below this one. By default no file is touched.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        only: str | None = None,
        patience: float = PATIENCE_SECONDS,
        poll: bool = False,
        once: bool = False,
        move_to: str | os.PathLike[str] | None = None,
    ) -> None:
        self._root, self.name = Path(path), os.path.realpath(path)
        self._only, self._patience, self._poll, self._once = only, patience, poll, once
        if not self._root.is_dir():
            raise UsageError(f"{path}: no such folder")
        if not 0 < patience < math.inf:
            raise UsageError(f"the patience is a number of seconds above 0, not {patience!r}")
        self._mover = None if move_to is None else Mover(self._root, Path(move_to))

    def open(self, marks: Marks, own_files: Sequence[Path]) -> None:
        self._marks, self.is_finished = marks, False
        inside = (path.resolve() for path in own_files if path.resolve().is_relative_to(self.name))
        self._own = {path.relative_to(self.name).as_posix() for path in inside}
        # These are shared with the threads of the events and the poll, under `_changed`.
        self._changed = threading.Condition()
        self._closed: deque[Version] = deque()
        self._waiting, self._doubts = WaitingFiles(), Doubts()
        self._being_written: set[str] = set()
        self._current: Version | None = None

        self._failure: Exception | None = None
        self._has_looked, self._closing = False, threading.Event()
        self._events = None if self._poll else Events.where_possible(self._root, self)
        self._poller = Poller(self._root, marks, self._wants, self._events.watch if self._events else lambda _: None)
        if self._events:
            self._events.watch("")
        self._thread = threading.Thread(target=self._keep_polling, name="oddspot-poll", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        # A share that has hung must not keep the station from stopping.
        self._thread.join(5)
        if self._events:
            self._events.close()

    def _wants(self, name: str) -> bool:
        file_name = name.rpartition("/")[2]
        is_asked_for = self._only is None or fnmatch(file_name, self._only)
        return is_asked_for and name not in self._own and not names.is_passed_over(file_name)

    def _wait_for(self, wait: Wait) -> None:
        with self._changed:
            self._waiting.add(wait, min(wait.seconds, SETTLE_SECONDS))
            self._changed.notify()

    def _keep_polling(self) -> None:
        try:
            while not self._closing.is_set():
                for name, stamp in self._poller.look().items():
                    with self._changed:
                        if not self._waiting.get(name):
                            self._wait_for(Wait(name, stamp, SETTLE_SECONDS))
                self._has_looked = True
                self._closing.wait(POLL_SECONDS)
        except Exception as error:  # A station that no longer sees its folder must not seem well.
            self._failure = error

    def on_writing(self, name: str) -> None:
        """A writer has the file open."""
        if self._wants(name):
            with self._changed:
                self._being_written.add(name)

    def on_gone(self, name: str) -> None:
        """The file was deleted or moved."""
        with self._changed:
            self._being_written.discard(name)

    def on_closed(self, name: str, earlier_name: str | None) -> None:
        """A writer has closed the file, or has given it this name."""
        self.on_gone(name)
        if not self._wants(name) or not names.may_be_image(self._root / name):
            return
        with self._changed:
            held = [len(version.content) for version in self._closed]
        has_room = len(held) < MOST_FILES_HELD and sum(held) < MOST_BYTES_HELD
        version = Version.read(self._root, name) if has_room or earlier_name else None
        with self._changed:
            if earlier_name:
                self._waiting.discard(earlier_name)
                self._doubts.drop(earlier_name)
                for other in (*self._closed, self._current):
                    if other and version and (other.name, other.sha256) == (earlier_name, version.sha256):
                        other.was_renamed = True
            # A version that found no room has now been written over.
            if (wait := self._waiting.get(name)) and wait.seconds == 0:
                self._waiting.discard(name)
                self.dropped += 1
            if version and has_room:
                version.is_closed, version.earlier_name = True, earlier_name
                self._closed.append(version)
                self._changed.notify()
            elif stamp := Stamp.at(self._root / name):
                self._wait_for(Wait(name, stamp, SETTLE_SECONDS if has_room else 0, is_closed=True))

    def _read_if_still(self, wait: Wait) -> Version | None:
        """The file's content if it has stayed as it is for long enough. Otherwise it waits on."""
        name, stamp = wait.name, Stamp.at(self._root / wait.name)
        if stamp is None:
            with self._changed:
                return self._doubts.left_behind(name, None)
        if stamp != wait.stamp:
            self._wait_for(Wait(name, stamp, SETTLE_SECONDS))
            return None
        if wait.age < (PATIENCE_WHILE_OPEN * self._patience if name in self._being_written else wait.seconds):
            self._wait_for(wait)
            return None
        if not names.may_be_image(self._root / name):
            return None
        if not (version := Version.read(self._root, name)) or version.stamp != stamp:
            self._wait_for(Wait(name, Stamp.at(self._root / name), SETTLE_SECONDS))
            return None
        version.is_closed, version.is_final = wait.is_closed, wait.age >= self._patience
        return version

    def _is_new_part(self, version: Version, mark: str | None) -> bool:
        name, earlier_name = version.name, version.earlier_name
        if earlier_name and version.has_content_of(self._marks.get(earlier_name)):
            self._marks.update({name: version.mark, earlier_name: ""})
            return False
        if version.is_new_since(mark):
            return True
        if version.has_content_of(mark) and mark != version.mark:
            self._marks.update({name: version.mark})
        return False

    def _put_off(self, version: Version, error: str | None = None) -> None:
        with self._changed:
            if not version.was_renamed:
                self._doubts.hold(version, error)
                self._wait_for(Wait(version.name, version.stamp, self._patience, version.is_closed))

    def _offer(self, version: Version) -> Arrival | None:
        name, mark = version.name, self._marks.get(version.name)
        if version.was_renamed or not self._is_new_part(version, mark):
            return None
        with self._changed:
            if earlier := self._doubts.left_behind(name, version):
                self._closed.extendleft([version, earlier])
                return None
        # A name that the user has asked for, or that a part has had, is no temporary one.
        is_name_unsure = not self._only and not mark and names.may_be_renamed(version.file_name)
        if not version.is_final and (is_name_unsure or self._doubts.may_be_unfinished(version)):
            self._put_off(version)
            return None
        image = Captured(str(self._root / name), version.content, version.error)
        return Arrival(image, version.sha256, version.file_name, (name, version.mark))

    def take(self, seconds: float) -> Arrival | None:
        deadline = time.monotonic() + seconds
        while True:
            if self._failure:
                raise OddspotError(f"cannot watch {self._root}: {self._failure}") from self._failure
            self.fault = self._poller.fault or (self._mover.fault if self._mover else None)
            # A part that the line is waiting for comes before any backlog.
            with self._changed:
                self._current = version = self._closed.popleft() if self._closed else None
                wait = None if version else self._waiting.pop_due()
                if not version and not wait:
                    self.is_finished = self._once and self._has_looked and not self._waiting
                    self._changed.wait(min(deadline - time.monotonic(), self._waiting.seconds_to_next()))
            if wait:
                self._current = version = self._read_if_still(wait)
            if version and (arrival := self._offer(version)):
                return arrival
            if time.monotonic() >= deadline:
                return None

    def confirm(self, arrival: Arrival, error: str | None) -> bool:
        assert self._current
        if error is not None and not self._current.is_final:
            self._put_off(self._current, error)
            return False
        return not self._current.was_renamed

    def recorded(self, arrival: Arrival, id: int, verdict: str) -> None:
        assert self._current
        if verdict == "normal":
            self._doubts.learn_from(self._current)
        if self._mover:
            self._mover.move(self._current, id, verdict)
