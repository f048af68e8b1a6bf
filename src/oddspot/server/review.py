"""The images that a person is reviewing. A background thread keeps their results in step with the model."""

import logging
import shutil
import tempfile
import threading
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from fastapi import HTTPException

from oddspot.images.inputs import Source
from oddspot.images.readers.dispatch import is_bulky
from oddspot.result import Result
from oddspot.server.guard import Limits
from oddspot.server.workbench import ModelSession, Version


@dataclass(eq=False)
class Item:
    id: str
    source: Source
    disk_bytes: int
    scored: tuple[object, Result] | None = None

    def result(self, version: Version) -> Result | None:
        """Only if it came from this version's references. A change of threshold alone needs no new score."""
        scored, detector = self.scored, version.detector
        if scored is None or not detector.is_fitted or scored[0] is not detector.model.state:
            return None
        return scored[1].at_threshold(detector.threshold)


def _bytes_held(result: Result) -> int:
    return sum(frame.shown.picture.nbytes for frame in result.frames)


class Review:
    def __init__(self, bench: ModelSession, limits: Limits) -> None:
        self._bench, self._limits = bench, limits
        self._folder = tempfile.TemporaryDirectory(prefix="oddspot-review-")
        # Replaced, never changed, so that readers need no lock.
        self.items: dict[str, Item] = {}
        self._lock, self._wake, self._closing = threading.Lock(), threading.Event(), False
        bench.on_change = self._wake.set
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def add(self, sources: list[Source]) -> None:
        sizes = [sum(path.stat().st_size for path in source.paths) for source in sources]
        with self._lock:
            if len(self.items) + len(sources) > self._limits.review_inputs or (
                sum(sizes) + sum(item.disk_bytes for item in self.items.values()) > self._limits.review_disk_bytes
            ):
                most = f"{self._limits.review_inputs:,} inputs and {self._limits.review_disk_bytes / 2**30:g} GB"
                raise HTTPException(503, f"the review holds at most {most}; download the results and clear it")
            added = {}
            for source, size in zip(sources, sizes, strict=True):
                (folder := Path(self._folder.name) / uuid.uuid4().hex).mkdir()
                paths = tuple(Path(shutil.move(path, folder)) for path in source.paths)
                added[folder.name] = Item(folder.name, replace(source, paths=paths), size)
            self.items = self.items | added
        self._wake.set()

    def clear(self) -> None:
        with self._lock:
            gone, self.items = self.items, {}
        for item in gone.values():
            shutil.rmtree(item.source.paths[0].parent, ignore_errors=True)

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._folder.cleanup()

    def _catch_up(self, version: Version) -> None:
        detector, items = version.detector, list(self.items.values())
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
            item.scored = (detector.model.state, result)
            if self._wake.is_set() and (
                self._closing or self._bench.current is not version or item.id not in self.items
            ):
                return

    def _keep_up(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            if self._closing:
                return
            if (version := self._bench.current).detector.is_fitted:
                self._catch_up(version)
