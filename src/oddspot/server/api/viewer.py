"""One input of the review: its frames, layers, map and mask."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from oddspot.images.transforms.windows import parse_window
from oddspot.server.api.parameters import NamedReview, NamedSession, Threshold
from oddspot.server.review import finished, frame_of
from oddspot.sinks.picture_files import PictureFiles, stem_for
from oddspot.sinks.report import pictures
from oddspot.sinks.report.cards import FULL, annotations, findings, own_file

router = APIRouter(prefix="/api/review/{id}", tags=["review"])
THUMBNAIL_SIDE, LAYER_SIDE, PICTURE_SIDE = 128, 1024, 4096
Slice = Annotated[int, Query(alias="slice", ge=0)]


@router.get("")
def layers(
    session: NamedSession, review: NamedReview, id: str, index: Slice = 0, threshold: Threshold = None
) -> dict[str, Any]:
    """One frame's layers and regions. The heatmap's colours stay put when the threshold moves."""
    version = session.current
    result = finished(review.open(id), version, threshold)
    frame, fitted = frame_of(result, index), version.fitted.model.calibration.fitted
    return annotations(version.fitted, frame, FULL) | {
        "heat": pictures.heat_url(frame.at_threshold(fitted), LAYER_SIDE),
        "outline": pictures.outline_url(frame, LAYER_SIDE),
        "is_grey": frame.shown.picture.ndim == 2,
        "score": frame.score,
        "verdict": frame.verdict,
        "note": frame.note,
        "reason": frame.reason,
        "file": own_file(result, frame),
        "box": frame.box,
        "slice_scores": [one.score for one in result.slices],
    }


@router.get("/findings")
def volume_findings(session: NamedSession, review: NamedReview, id: str, threshold: Threshold = None) -> dict[str, Any]:
    """A volume's strongest 3-D findings."""
    return findings(finished(review.find(id), session.current, threshold))


@router.get("/picture", response_class=Response)
def picture(
    request: Request,
    session: NamedSession,
    review: NamedReview,
    id: str,
    index: Slice = 0,
    window: Annotated[str | None, Query(description="As for --window, on the file's own values.")] = None,
) -> Response:
    """One frame as a JPEG."""
    item, version = review.find(id), session.current
    frame_of(finished(item, version), index)
    shown = request.app.state.open_input.picture(item, version, index, parse_window(window) if window else None)
    return Response(pictures.jpeg(pictures.shrunk(shown, PICTURE_SIDE)), media_type="image/jpeg")


@router.get("/thumbnail", response_class=Response)
def thumbnail(session: NamedSession, review: NamedReview, id: str, index: Slice = 0) -> Response:
    """One frame under its heatmap, as a small JPEG."""
    frame = frame_of(finished(review.find(id), session.current), index)
    shown = pictures.overlay(frame, pictures.shrunk(frame.shown.picture, THUMBNAIL_SIDE))
    return Response(pictures.jpeg(shown), media_type="image/jpeg")


@router.get("/windows")
def windows(request: Request, session: NamedSession, review: NamedReview, id: str) -> dict[str, tuple[float, float]]:
    """The windows that suit the file's own values, each as its centre and width."""
    return request.app.state.open_input.windows(review.find(id), session.current)


@router.get("/download/{kind}", response_class=FileResponse)
def download(
    session: NamedSession, review: NamedReview, id: str, kind: Literal["map", "mask"], threshold: Threshold = None
) -> FileResponse:
    """The file that `oddspot score` writes with --maps or --masks."""
    item, version = review.find(id), session.current
    result = finished(item, version, threshold)
    frame_of(result, 0)
    folder = tempfile.TemporaryDirectory(prefix="oddspot-")
    files = PictureFiles(Path(folder.name), [f"{kind}s"], version.fitted)
    [written] = files.write(result, item.source, stem_for(item.source.name)).values()
    path = Path(folder.name) / written
    return FileResponse(path, filename=f"{kind}-{path.name}", background=BackgroundTask(folder.cleanup))
