"""The pixels of the input that a person is looking at."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from oddspot.images.readers.dispatch import read
from oddspot.images.scan import Scan, Span
from oddspot.images.transforms.resize import as_bytes
from oddspot.images.transforms.windows import NAMED_WINDOWS, stretch
from oddspot.server.review import Item
from oddspot.server.session import Version

# A large scan holds a share of the readers' memory budget, which the line may need.
IDLE_SECONDS = 20


def _frames_of(item: Item, version: Version) -> Callable[[int], np.ndarray]:
    return version.fitted.frames_of(item.source)


def _scan_of(item: Item, version: Version) -> Scan:
    return read(item.source, level=version.fitted.settings.level)


class OpenInput:
    """Keeps the last input that was read for a while, so that stepping through a volume reads it once."""

    def __init__(self) -> None:
        self._as_scored, self._scan = lru_cache(maxsize=1)(_frames_of), lru_cache(maxsize=1)(_scan_of)
        self._lock = threading.Lock()
        self._item: Item | None = None
        self._expiry = threading.Timer(IDLE_SECONDS, self.forget)

    @contextmanager
    def _using(self, item: Item) -> Iterator[None]:
        """One request at a time, or each of a page's first few would read the volume for itself."""
        with self._lock:
            self._expiry.cancel()
            if item is not self._item:
                self.forget()
            self._item, self._expiry = item, threading.Timer(IDLE_SECONDS, self.forget)
            try:
                yield
            finally:
                self._expiry.daemon = True
                self._expiry.start()

    def picture(self, item: Item, version: Version, index: int, window: Span | None) -> np.ndarray:
        """One frame at full size: through a window on the file's own values, or else as it was scored."""
        with self._using(item):
            if window is None:
                return self._as_scored(item, version)(index)
            return as_bytes(stretch(self._scan(item, version).frame(index), window, clip=True))

    def windows(self, item: Item, version: Version) -> dict[str, tuple[float, float]]:
        """The windows that suit the file's own values, each as its centre and width."""
        with self._using(item):
            scan = self._scan(item, version)
        low, high = np.percentile(scan.sample(), [0, 99.9]).tolist()
        spans = {"full range": (low, high if high > low else low + 1), "as in the file": scan.header_window}
        windows = {name: (sum(span) / 2, span[1] - span[0]) for name, span in spans.items() if span}
        return {**windows, **NAMED_WINDOWS} if scan.units == "hounsfield" else windows

    def forget(self) -> None:
        """Frees the memory."""
        self._as_scored.cache_clear()
        self._scan.cache_clear()
