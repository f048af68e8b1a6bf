"""The images that a person is reviewing. A background thread keeps their results in step with the model."""

import logging
import shutil
import tempfile
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath

from oddspot.images.inputs import Source
from oddspot.images.readers.dispatch import is_bulky
from oddspot.result import Result
from oddspot.server.errors import FullError, NotFoundError, StateError
from oddspot.server.limits import Limits
from oddspot.server.session import Label, ModelSession, Version
from oddspot.support.files import digest_of

SECONDS_TO_FINISH = 2


@dataclass(eq=False)
class Item:
    """One input under review."""

    id: str
    source: Source
    # Equal for the same file dropped again, alone or inside its folder.
    identity: tuple[str, str, tuple[str, ...]]
    # What a person says that it is, without teaching it to the model.
    mark: Label | None = None
    # The last result, and the `Version.scoring` that gave it.
    scored: tuple[int, Result] | None = None

    def result(self, version: Version) -> Result | None:
        """None unless it holds for this version. Its threshold may be an earlier one."""
        if (scored := self.scored) is None or scored[0] != version.scoring:
            return None
        result = scored[1]
        # A frame that is too dark, or the like, gets a score that follows the threshold.
        is_faulty = result.note and not result.slices
        return None if is_faulty and result.threshold != version.fitted.threshold else result

    def label(self, version: Version) -> Label | None:
        """What a person says that it is, by teaching it or by marking it."""
        return version.taught[self.id].label if self.id in version.taught else self.mark


def _bytes_held(result: Result) -> int:
    """Those of its pictures: each frame's, and each zone's."""
    pictures = [frame.shown.picture for frame in result.frames]
    pictures += [matches.picture for frame in result.frames for matches in frame.shown.matches]
    return sum({id(picture): picture.nbytes for picture in pictures}.values())


class Review:
    """Keeps uploaded inputs in a temporary folder, with their results under the session's current model."""

    def __init__(self, session: ModelSession, limits: Limits) -> None:
        self._session, self._limits = session, limits
        self._folder = tempfile.TemporaryDirectory(prefix="oddspot-review-", ignore_cleanup_errors=True)
        # Replaced, never changed, so that readers need no lock.
        self.items: dict[str, Item] = {}
        self._open: Item | None = None
        self._disk_bytes = 0
        self._lock, self._wake, self._closing = threading.Lock(), threading.Event(), False
        session.on_change = self._wake.set
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def _make_room(self, inputs: int, size: int) -> None:
        most_inputs, most_bytes = self._limits.review_inputs, self._limits.review_disk_bytes
        if len(self.items) + inputs > most_inputs or self._disk_bytes + size > most_bytes:
            most = f"{most_inputs:,} inputs and {most_bytes / 2**30:g} GB"
            raise FullError(f"the review holds at most {most}; download the results and clear it")
        self._disk_bytes += size

    def add(self, sources: list[Source], mark: Label | None = None) -> list[Item]:
        """Moves the files in, and gives the new items. A file that is here already only takes the mark."""
        digest = cache(digest_of)
        offered = [
            Item(uuid.uuid4().hex, one, (PurePosixPath(one.name).name, digest(one.paths), one.members))
            for one in sources
        ]
        with self._lock:
            known = {item.identity: item for item in self.items.values()}
            new = [item for item in offered if known.setdefault(item.identity, item) is item]
            # The inputs in one archive share their file.
            folder = Path(self._folder.name)
            kept = {path: folder / uuid.uuid4().hex for item in new for path in item.source.paths}
            self._make_room(len(new), sum(path.stat().st_size for path in kept))
            for path, target in kept.items():
                shutil.move(path, target)
            for item in new:
                item.source = replace(item.source, paths=tuple(kept[path] for path in item.source.paths))
            for item in offered if mark else ():
                known[item.identity].mark = mark
            self.items = self.items | {item.id: item for item in new}
        self._wake.set()
        return new

    def find(self, id: str) -> Item:
        """Raises `NotFoundError` if it is not here."""
        if (item := self.items.get(id)) is None:
            raise NotFoundError("that image is no longer in the review")
        return item

    def open(self, id: str) -> Item:
        """Like `find`. After the next change to the model, this one is scored first."""
        self._open = item = self.find(id)
        return item

    def clear(self) -> None:
        """Deletes every input and result."""
        with self._lock:
            self.items, self._open, self._disk_bytes = {}, None, 0
            for path in Path(self._folder.name).iterdir():
                # Windows keeps a file that is being read.
                with suppress(PermissionError):
                    path.unlink()

    def close(self) -> None:
        """Stops scoring and deletes the files. It does not wait for a long volume."""
        self._closing = True
        self._wake.set()
        self._thread.join(SECONDS_TO_FINISH)
        self._folder.cleanup()

    def _catch_up(self, version: Version) -> None:
        detector, items = version.detector, sorted(self.items.values(), key=lambda item: item is not self._open)
        results = {item: item.result(version) for item in items}
        held = sum(_bytes_held(result) for result in results.values() if result)

        def score(item: Item) -> Result:
            try:
                return next(detector.predict_many([item.source]))
            except Exception as error:  # Or it would wait for ever, and everything behind it.
                logging.getLogger(__name__).exception("scoring failed")
                return Result(item.source.name, error=f"scoring failed: {error}")

        waiting = [item for item in items if results[item] is None]
        for item, result in zip(
            waiting, detector.runtime.map(score, waiting, lambda item: is_bulky(item.source)), strict=True
        ):
            if (held := held + _bytes_held(result)) > self._limits.review_memory_bytes:
                result = Result(result.path, error="the review has no room for more results; clear it and try again")
            item.scored = (version.scoring, result)
            if self._closing or self._session.current is not version or item.id not in self.items:
                return

    def _keep_up(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            if self._closing:
                return
            if (version := self._session.current).detector.is_fitted:
                self._catch_up(version)


def finished(item: Item, version: Version, threshold: float | None = None) -> Result:
    """Its result, at `threshold` or else the model's. Raises `StateError` while it waits to be scored."""
    if (result := item.result(version)) is None:
        raise StateError(f"{item.source.name} is still being scored")
    return result.at_threshold(threshold or version.fitted.threshold)


def frame_of(result: Result, index: int) -> Result:
    """A volume's slice, or with 0 an image itself. Raises `NotFoundError`, also for an input that has an error."""
    if index >= len(result.frames):
        raise NotFoundError(result.error or "there is no such slice")
    return result.frames[index]
