"""What the review page calls."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response

from oddspot.detector import Detector
from oddspot.result import Result
from oddspot.server.line_api import Threshold
from oddspot.server.model_api import describe
from oddspot.server.review import Item, Review
from oddspot.server.uploads import OPENAPI, Files
from oddspot.server.workbench import ModelSession, Version
from oddspot.sinks.report import pictures
from oddspot.sinks.report.cards import regions_for_page
from oddspot.sinks.report.report import Report
from oddspot.sinks.table import as_csv, rows_of

THUMBNAIL_SIDE, LAYER_SIDE, PICTURE_SIDE = 128, 1024, 4096
# Clear, the mask's dark rim, and its light outline.
OUTLINE = np.array([[0, 0, 0, 0], [0, 0, 0, 200], [255, 255, 255, 255]], np.uint8)
Slice = Annotated[int, Query(alias="slice", ge=0)]


def _summary(item: Item, version: Version) -> dict[str, Any]:
    facts: dict[str, Any] = {"id": item.id, "name": item.source.name, "accepted": item.id in version.accepted}
    if (result := item.result(version)) is None:
        return facts
    if result.error:
        return facts | {"error": result.error}
    scores = [frame.score for frame in result.frames]
    facts |= {"score": result.score, "allowance": result.allowance, "p": result.p_value, "note": result.note}
    return facts | {"slices": len(scores), "worst": int(np.argmax(scores))}


def _outline_url(frame: Result) -> str:
    size = pictures.within((frame.shown.size[0] * LAYER_SIDE, frame.shown.size[1] * LAYER_SIDE), LAYER_SIDE)
    contours, _ = cv2.findContours(
        frame.mask_of(frame.map_at(size)).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    layer = np.zeros(size, np.uint8)
    for colour, width in ((1, 4), (2, 2)):
        cv2.drawContours(layer, contours, -1, (colour,), width)
    return pictures.data_url(pictures.png(layer, OUTLINE))


def _attachment(content: bytes, name: str, media_type: str) -> Response:
    return Response(content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=media_type)


def review_api(bench: ModelSession, review: Review) -> APIRouter:
    router = APIRouter(prefix="/api/review", tags=["review"])

    def find(id: str) -> Item:
        if (item := review.items.get(id)) is None:
            raise HTTPException(404, "that image is no longer in the review")
        return item

    def frame_of(id: str, version: Version, index: int) -> Result:
        if (result := find(id).result(version)) is None:
            raise HTTPException(409, "that image is still being scored")
        if index >= len(result.frames):
            raise HTTPException(404, result.error or "there is no such slice")
        return result.frames[index]

    def finished(threshold: float | None) -> tuple[Detector, list[Result]]:
        version = bench.current
        results = [item.result(version) for item in review.items.values()]
        if not all(results):
            raise HTTPException(409, "some images are still being scored")
        return version.fitted, [
            result.at_threshold(threshold or version.fitted.threshold) for result in results if result
        ]

    @lru_cache(maxsize=1)
    def full_size(item: Item, version: Version) -> Callable[[int], np.ndarray]:
        """Kept, so that stepping through a volume reads it once."""
        return version.fitted.frames_of(item.source)

    @router.get("")
    def state() -> dict[str, Any]:
        """The model and every input. One with neither a score nor an error is waiting."""
        while (facts := describe(bench)).version != (version := bench.current).number:
            continue
        return {"model": facts, "items": [_summary(item, version) for item in review.items.values()]}

    @router.post("", status_code=202, openapi_extra=OPENAPI)
    def add(upload: Files) -> None:
        """Queue images for review."""
        review.add(upload.sources())

    @router.delete("")
    def clear() -> None:
        """Delete every uploaded image and result."""
        review.clear()
        full_size.cache_clear()

    @router.get("/results.csv", response_class=Response)
    def table(threshold: Threshold = None) -> Response:
        rows = (row for result in finished(threshold)[1] for row in rows_of(result))
        return _attachment(as_csv(rows, header=True), "results.csv", "text/csv")

    @router.get("/report.html", response_class=Response)
    def report(threshold: Threshold = None) -> Response:
        detector, results = finished(threshold)
        page = Report(detector)
        for result in results:
            page.write(result)
        return _attachment("".join(page.render()).encode(errors="replace"), "report.html", "text/html")

    @router.get("/{id}")
    def detail(id: str, index: Slice = 0, threshold: Threshold = None) -> dict[str, Any]:
        """One frame's layers and regions. The heatmap's colours stay put when the threshold moves."""
        version = bench.current
        frame = frame_of(id, version, index)
        heat = pictures.heat_url(frame.at_threshold(version.fitted.model.calibration.fitted), LAYER_SIDE)
        frame = frame.at_threshold(threshold or version.fitted.threshold)
        facts = {"size": frame.shown.size, "score": frame.score, "verdict": frame.verdict, "note": frame.note}
        return facts | {
            "heat": heat,
            "outline": _outline_url(frame),
            "regions": regions_for_page(version.fitted, frame),
        }

    @router.get("/{id}/picture", response_class=Response)
    def picture(id: str, index: Slice = 0, thumbnail: bool = False) -> Response:
        version = bench.current
        frame = frame_of(id, version, index)
        if thumbnail:
            shown = pictures.overlay(frame, pictures.shrunk(frame.shown.picture, THUMBNAIL_SIDE))
        else:
            shown = pictures.shrunk(full_size(find(id), version)(index), PICTURE_SIDE)
        return Response(pictures.jpeg(shown), media_type="image/jpeg")

    @router.post("/{id}/accept")
    def accept(id: str) -> None:
        """Make it a reference, and score the rest again."""
        source = find(id).source
        bench.change(f"accepting {source.name}", lambda detector: detector.add(source), accepted=id)

    return router
