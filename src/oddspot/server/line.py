"""Scores the parts that a line controller sends, and records them."""

import asyncio
import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool

from oddspot.errors import ImageError, UsageError
from oddspot.result import Result
from oddspot.runtime.workers import worker_pool
from oddspot.server.metrics import Metrics
from oddspot.server.session import Version
from oddspot.server.uploads import Upload
from oddspot.sinks.history import History, HistoryError
from oddspot.sinks.report.pictures import overlay, png
from oddspot.support.files import digest_of


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
    """One part, and the model that is to judge it."""

    upload: Upload
    serial: str | None
    model: str
    version: Version
    threshold: float | None
    wants_heatmap: bool


class Line:
    """Shares the cores among requests, and counts them. With a history, no part gets a verdict before its record."""

    def __init__(self, models: Sequence[str], workers: int, history: History | None) -> None:
        self.metrics, self._history = Metrics(models), history
        self._pool, self._running = worker_pool(workers), 0

    def _record(self, request: ScoreRequest, result: Result) -> int | None:
        if self._history is None:
            return None
        return self._history.record(
            result,
            serial=request.serial,
            sha256=digest_of(result.source.paths if result.source else request.upload.labels),
            model=request.model,
            fingerprint=request.version.fitted.fingerprint,
        ).id

    def _answer(self, request: ScoreRequest) -> dict[str, Any]:
        detector, heatmap = request.version.fitted, None
        try:
            source, *others = request.upload.sources()
            if others:
                raise UsageError("send one image, or the files of one DICOM series")
            result = detector.predict(source, threshold=request.threshold)
        except ImageError as error:
            self._record(request, Result(next(iter(request.upload.labels.values())), error=str(error)))
            raise
        if request.wants_heatmap:
            worst = max(result.frames, key=lambda frame: frame.score)
            picture = detector.frames_of(source)(worst.slice_index or 0)
            heatmap = base64.b64encode(png(overlay(worst, picture))).decode()
        about = {"model": request.model, "version": request.version.number, "heatmap": heatmap}
        return result.to_dict() | about | {"record": self._record(request, result)}

    async def score(self, request: ScoreRequest) -> dict[str, Any]:
        """The result, ready for JSON. A lone request gets every core, and several get one each."""
        start = time.perf_counter()
        self._running += 1
        try:
            if self._running == 1:
                answer = await run_in_threadpool(self._answer, request)
            else:
                answer = await asyncio.wrap_future(self._pool.submit(self._answer, request))
        except (ImageError, HistoryError):
            self.metrics.count(request.model, "error", time.perf_counter() - start)
            raise
        finally:
            self._running -= 1
        self.metrics.count(request.model, answer["verdict"], time.perf_counter() - start)
        return answer
