"""What a line controller calls. Nothing that is posted here is kept."""

import asyncio
import base64
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from oddspot.errors import ImageError
from oddspot.result import Region, Verdict
from oddspot.runtime.workers import worker_pool
from oddspot.server.metrics import Metrics
from oddspot.server.uploads import OPENAPI, Files, Upload
from oddspot.server.workbench import ModelSession, Version
from oddspot.sinks.report.pictures import overlay, png

Threshold = Annotated[float | None, Query(gt=0, allow_inf_nan=False, description="In place of the model's own.")]


class Scored(BaseModel):
    path: str
    score: float
    threshold: float
    p_value: float
    verdict: Verdict
    note: str | None
    reason: str | None
    kind: str
    slice: int | None
    regions: list[Region]
    slices: list["Scored"]


class Answer(Scored):
    version: int = Field(description="The model that gave this answer, as in /api/model.")
    heatmap: str | None = Field(
        None, description="A PNG in base64: the image, or a volume's worst slice, with its map."
    )


def _score(version: Version, upload: Upload, threshold: float | None, heatmap: bool) -> dict[str, Any]:
    detector, sources = version.fitted, upload.sources()
    if len(sources) > 1:
        raise HTTPException(400, "send one image, or the files of one DICOM series")
    result = detector.predict(sources[0], threshold=threshold)
    answer = result.to_dict() | {"version": version.number}
    if heatmap:
        worst = max(result.frames, key=lambda frame: frame.score)
        picture = detector.frames_of(sources[0])(worst.slice_index or 0)
        answer["heatmap"] = base64.b64encode(png(overlay(worst, picture))).decode()
    return answer


def line_api(bench: ModelSession) -> APIRouter:
    router, metrics = APIRouter(tags=["line"]), Metrics()
    pool, running = worker_pool(bench.current.detector.runtime.workers), 0

    @router.post(
        "/api/score",
        response_model=Answer,
        openapi_extra=OPENAPI,
        responses={422: {"description": "Not a usable image."}},
    )
    async def score(upload: Files, heatmap: bool = False, threshold: Threshold = None) -> dict[str, Any]:
        """Score one image or volume, sent as the body or as a form's file."""
        nonlocal running
        running += 1
        try:
            with metrics.seconds.time():
                job = (bench.current, upload, threshold, heatmap)
                # A lone request gets every core, and several get one each.
                answer = await (
                    run_in_threadpool(_score, *job) if running == 1 else asyncio.wrap_future(pool.submit(_score, *job))
                )
        except ImageError:
            metrics.count("error")
            raise
        finally:
            running -= 1
        metrics.count(answer["verdict"])
        return answer

    @router.get("/health")
    async def health() -> dict[str, str | bool]:
        """`ready` is true once there is a model to score with."""
        return {"status": "ok", "ready": bench.current.detector.is_fitted}

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
