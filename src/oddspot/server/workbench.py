"""The model that the server is using, and the changes that can be undone."""

import copy
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException

from oddspot.detector import Detector

UNDO_STEPS = 10


@dataclass(frozen=True, eq=False)
class Version:
    """Never changed, so a request that holds one sees one model from start to end."""

    detector: Detector
    number: int
    change: str = ""
    # The review's inputs that have become references.
    accepted: frozenset[str] = frozenset()

    @property
    def fitted(self) -> Detector:
        if not self.detector.is_fitted:
            raise HTTPException(409, "there is no model yet; add good images first")
        return self.detector


class ModelSession:
    def __init__(self, detector: Detector, path: Path | None) -> None:
        self.path = path
        self.current = self.saved = Version(detector, 0)
        self.on_change: Callable[[], None] = lambda: None
        self._earlier: deque[Version] = deque(maxlen=UNDO_STEPS)
        self._changes = 0
        self._lock = threading.Lock()

    @property
    def undoable(self) -> str | None:
        return self.current.change if self._earlier else None

    def change(self, description: str, edit: Callable[[Detector], Detector], accepted: str | None = None) -> None:
        """`edit` gets a copy. Requests go on with the old model until it is done, and keep it if it fails."""
        with self._lock:
            before = self.current
            detector = edit(copy.copy(before.detector))
            self._changes += 1
            self._earlier.append(before)
            self.current = Version(detector, self._changes, description, before.accepted | {accepted or ""})
        self.on_change()

    def undo(self) -> None:
        with self._lock:
            if not self._earlier:
                raise HTTPException(409, "there is nothing to undo")
            self.current = self._earlier.pop()
        self.on_change()

    def save(self) -> None:
        if self.path is None:
            raise HTTPException(409, "the server was started without a model file; download the model instead")
        with self._lock:
            self.current.fitted.save(self.path)
            self.saved = self.current
