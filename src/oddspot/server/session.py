"""The model that the server is using, its changes, and whether they are saved."""

import copy
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from oddspot.detector import Detector
from oddspot.errors import ModelFileError
from oddspot.server.errors import StateError

UNDO_STEPS = 10
Label = Literal["good", "bad"]


@dataclass(frozen=True)
class HeldImage:
    """A reference or bad example. It is known by its pixels, as its name may change when others come and go."""

    digest: bytes
    label: Label
    defect_type: str | None
    name: str = field(compare=False)


def held_by(detector: Detector) -> list[HeldImage]:
    """Its references, and then its bad examples."""
    if not detector.is_fitted:
        return []
    info, model = detector.info(), detector.model
    good = zip(model.references, info.references, strict=True)
    bad = zip(model.bad, info.bad, strict=True)
    return [HeldImage(one.digest, "good", None, facts.name) for one, facts in good] + [
        HeldImage(one.digest, "bad", one.defect_type, facts.name) for one, facts in bad
    ]


@dataclass(frozen=True, eq=False)
class Version:
    """One state of the model. It never changes, so a request that holds one sees one model from start to end."""

    detector: Detector
    # Where Save writes. An uploaded model has no file.
    path: Path | None
    number: int = 0
    # What led to it, such as "removing a.png".
    change: str = ""
    # The number of the first version with these scores. A new threshold keeps it.
    scoring: int = 0
    # The review's inputs that the model holds, by their ids.
    taught: Mapping[str, HeldImage] = field(default_factory=dict)

    def check_is_fitted(self) -> None:
        """Raises `StateError` if there is no model yet."""
        if not self.detector.is_fitted:
            raise StateError("there is no model yet; add good images first")

    @property
    def fitted(self) -> Detector:
        """The detector, after `check_is_fitted`."""
        self.check_is_fitted()
        return self.detector


class ModelSession:
    """Holds the current `Version` of one model. Each change makes a new one, which can be undone and redone.

    Parameters
    ----------
    detector : Detector
        It need not be fitted.
    path : Path, optional
        Where `save` writes. If the detector is fitted, this is the file that it came from.
    weights : Path, optional
        The folder that the detector was given for its backbone.
    """

    def __init__(self, detector: Detector, path: Path | None = None, weights: Path | None = None) -> None:
        self.current = Version(detector, path)
        self.path, self._weights = path, weights
        self.on_change: Callable[[], None] = lambda: None
        # What each file holds. Under None is the last version that came from the user's browser or went to it.
        self._saved: dict[Path | None, Version] = {path: self.current}
        self._earlier: deque[Version] = deque(maxlen=UNDO_STEPS)
        self._undone: list[Version] = []
        self._changes = 0
        self._lock = threading.RLock()

    def is_unsaved(self, version: Version) -> bool:
        """Whether stopping now would lose it. A model without a file is saved by downloading it."""
        return version.detector.is_fitted and version is not self._saved.get(version.path)

    @property
    def undoable(self) -> str | None:
        """The change that `undo` would take back."""
        return self.current.change if self._earlier else None

    @property
    def redoable(self) -> str | None:
        """The change that `redo` would make again."""
        return next((version.change for version in self._undone[-1:]), None)

    def _advance(self, version: Version, change: str, *, same_scores: bool = False) -> None:
        self._changes += 1
        scoring = version.scoring if same_scores else self._changes
        self._earlier.append(self.current)
        self._undone.clear()
        self.current = replace(version, number=self._changes, change=change, scoring=scoring)
        self.on_change()

    def edit(self, change: str, edit: Callable[[Detector], Detector], review_id: str | None = None) -> list[HeldImage]:
        """Changes what the model is given, and gives the images that are new in it.

        `edit` gets a copy. Requests go on with the old model until it is done, and keep it if it fails or
        changes nothing. `review_id` names the review's input that it adds.
        """
        with self._lock:
            before = self.current
            detector = edit(copy.copy(before.detector))
            if before.detector.is_fitted and detector.fingerprint == before.detector.fingerprint:
                return []
            earlier, held = set(held_by(before.detector)), held_by(detector)
            new, by_digest = [one for one in held if one not in earlier], {one.digest: one for one in held}
            taught = {id: by_digest[one.digest] for id, one in before.taught.items() if one.digest in by_digest}
            if review_id and new:
                taught[review_id] = new[0]
            self._advance(replace(before, detector=detector, taught=taught), change)
            return new

    def set_threshold(self, threshold: float | None) -> None:
        """None brings back the fitted one."""
        with self._lock:
            detector = copy.copy(self.current.fitted).set_threshold(threshold)
            self._advance(replace(self.current, detector=detector), "setting the threshold", same_scores=True)

    def open(self, detector: Detector, path: Path | None = None) -> None:
        """Uses another model, which came from `path`. Saving it never touches the file of the model before."""
        with self._lock:
            self._advance(Version(detector, path), "opening a model")
            self._saved[path] = self.current

    def reload(self) -> None:
        """Opens the file that the server was started with, as it is now."""
        if self.path is None:
            raise StateError("the server was started without a model file")
        self.open(Detector.load(self.path, backbone=self._weights, device=self.current.detector.runtime), self.path)

    def _check_is_current(self, number: int | None) -> None:
        if number not in (None, self.current.number):
            raise StateError("the model has just changed; look at it, and try again")

    def undo(self, number: int | None = None) -> None:
        """Takes back the last change. With a `number`, only if that version is still the current one."""
        with self._lock:
            self._check_is_current(number)
            if not self._earlier:
                raise StateError("there is nothing to undo")
            self._undone.append(self.current)
            self.current = self._earlier.pop()
        self.on_change()

    def redo(self, number: int | None = None) -> None:
        """Makes the last change that was undone again. `number` is as for `undo`."""
        with self._lock:
            self._check_is_current(number)
            if not self._undone:
                raise StateError("there is nothing to redo")
            self._earlier.append(self.current)
            self.current = self._undone.pop()
        self.on_change()

    def save(self) -> Path | None:
        """Writes the model to its file. If that held another model, gives the backup's path."""
        with self._lock:
            version = self.current
            if version.path is None:
                raise StateError("this model came from no file on the server; download it instead")
            try:
                backup = version.fitted.save(version.path)
            except ModelFileError as error:
                raise StateError(str(error).replace(str(version.path), version.path.name)) from error
            self._saved[version.path] = version
            return backup

    def save_for_download(self, path: Path) -> None:
        """Writes a copy that is on its way to the user."""
        version = self.current
        version.fitted.save(path)
        self._saved[None] = version

    def rescue(self) -> Path | None:
        """For when the server stops: writes any unsaved model to a file of its own, and gives that."""
        if not self.is_unsaved(version := self.current):
            return None
        beside = self.path or Path(tempfile.mkdtemp(prefix="oddspot-")) / "model"
        version.fitted.save(path := beside.with_suffix(".unsaved.oddspot"))
        return path
