"""Keeps the pictures of a slide's tiles out of memory until they are looked at."""

import tempfile
import threading
import weakref

import numpy as np


class PictureStore:
    """Room for `count` pictures of one shape, in a nameless file that goes when the last of them is dropped."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pictures: np.ndarray | None = None

    def kept(self, index: int, picture: np.ndarray) -> np.ndarray:
        """An equal picture that takes no memory until it is read."""
        with self._lock:
            if self._pictures is None:
                self._file.truncate(self._count * picture.nbytes)
                self._pictures = np.memmap(self._file, picture.dtype, "r", shape=(self._count, *picture.shape))
            # What is written through the map would count as this process's memory.
            self._file.seek(index * picture.nbytes)
            self._file.write(picture.tobytes())
            self._file.flush()
            return np.asarray(self._pictures[index])
