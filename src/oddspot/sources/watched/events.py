"""Linux's word on a folder's files. It alone tells the moment at which a writer closes one."""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class Listener(Protocol):
    """Names are paths below the watched folder."""

    def on_writing(self, name: str) -> None: ...

    def on_closed(self, name: str, earlier_name: str | None) -> None: ...

    def on_gone(self, name: str) -> None: ...


class Events:
    """Tells a listener, from a thread of its own. Events can be missed, so they only ever save waiting for a poll."""

    def __init__(self, root: Path, listener: Listener) -> None:
        from inotify_simple import INotify

        self._root, self._listener, self._inotify = root, listener, INotify()
        self._folders: dict[int, str] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="oddspot-events", daemon=True)
        self._thread.start()

    @classmethod
    def where_possible(cls, root: Path, listener: Listener) -> "Events | None":
        """None on another system, or when the user's quota of watchers is spent."""
        with suppress(OSError):
            return cls(root, listener) if sys.platform == "linux" else None
        return None

    def watch(self, prefix: str) -> None:
        """Adds a folder, given as what its files' names start with."""
        from inotify_simple import flags

        wanted = flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE
        with suppress(OSError, ValueError):
            self._folders[self._inotify.add_watch(self._root / prefix, wanted)] = prefix

    def _listen(self) -> None:
        from inotify_simple import flags

        # The two halves of a rename come one after the other, with one cookie.
        left: dict[int, str] = {}
        while not self._closing.is_set():
            for watch, mask, cookie, file_name in self._inotify.read(timeout=100):
                if mask & flags.IGNORED:
                    self._folders.pop(watch, None)
                if watch not in self._folders or not file_name or mask & flags.ISDIR:
                    continue
                name = self._folders[watch] + file_name
                if mask & flags.MODIFY:
                    self._listener.on_writing(name)
                elif mask & (flags.CLOSE_WRITE | flags.MOVED_TO):
                    self._listener.on_closed(name, left.pop(cookie, None))
                else:
                    left = {cookie: name} if mask & flags.MOVED_FROM else left
                    self._listener.on_gone(name)

    def close(self) -> None:
        """No call comes after it."""
        self._closing.set()
        self._thread.join()
        self._inotify.close()
