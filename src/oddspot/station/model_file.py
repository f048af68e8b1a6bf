"""A model file that may be replaced while a station runs."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from oddspot.detector import Detector
from oddspot.errors import ImageError
from oddspot.sources.watched.versions import Stamp

SETTLE_SECONDS = 0.1


def primed(detector: Detector) -> Detector:
    """After one image has been through it, so that the first part waits for no conversion."""
    with suppress(ImageError):  # An ignore mask takes only its own size.
        detector.warm_up().predict(detector.model.references[0].frames[0])
    return detector


class WatchedModel:
    """The detector that a file holds now or, if the file is damaged or gone, the last one that it held.

    Parameters
    ----------
    path : Path
    load : callable, default `Detector.load`
        Takes the path. Only the first call's errors are raised.

    Attributes
    ----------
    fault : str or None
        Why the file as it is now is not in use.
    """

    def __init__(self, path: Path, load: Callable[[Path], Detector] = Detector.load) -> None:
        self.path, self._load, self._lock = path, load, threading.Lock()
        self.fault: str | None = None
        self._stamp = Stamp.at(path)
        self._detector = primed(load(path))

    def current(self) -> Detector:
        """Loads the file first if it has changed. Safe from many threads."""
        with self._lock:
            if (stamp := Stamp.at(self.path)) != self._stamp:
                # A copy that is still under way is no damage.
                time.sleep(SETTLE_SECONDS)
                if Stamp.at(self.path) == stamp:
                    self._stamp = stamp
                    self._reload()
            return self._detector

    def _reload(self) -> None:
        try:
            self._detector, self.fault = primed(self._load(self.path)), None
        except Exception as error:  # Whatever is wrong with the new model, the old one still works.
            self.fault = f"{error}; model {self._detector.fingerprint} keeps running"
