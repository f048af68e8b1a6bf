"""What a line controller and its monitoring call."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from oddspot.result import Region, Verdict
from oddspot.server.api.parameters import ModelName, NamedSession, Threshold
from oddspot.server.line import ScoreRequest
from oddspot.server.uploads import OPENAPI, Files

router = APIRouter(tags=["line"])
Serial = Annotated[str | None, Query(description="The part's serial number, for the history.")]


class Scored(BaseModel, extra="allow"):
    """An image, a volume or a slice, with all that `Result.to_dict` gives."""

    path: str
    score: float
    threshold: float
    p_value: float
    verdict: Verdict
    note: str | None
    reason: str | None
    defect_type: str | None
    kind: str
    slice: int | None
    regions: list[Region]
    zones: list[dict[str, Any]] = Field(description="Each with its name, box, score and verdict.")
    slices: list["Scored"]


class Answer(Scored):
    """What /api/score says of a part."""

    model: str = Field(description="The name of the model that gave this answer.")
    version: int = Field(description="That model's version, as in /api/model.")
    record: int | None = Field(description="The part's id in the history, if the server keeps one.")
    heatmap: str | None = Field(description="A PNG in base64: the image, or a volume's worst slice, with its map.")


@router.post(
    "/api/score", response_model=Answer, openapi_extra=OPENAPI, responses={422: {"description": "Not a usable image."}}
)
async def score(
    request: Request,
    model: ModelName,
    session: NamedSession,
    upload: Files,
    serial: Serial = None,
    heatmap: bool = False,
    threshold: Threshold = None,
) -> dict[str, Any]:
    """Score one image or volume, sent as the body or as a form's file."""
    part = ScoreRequest(
        upload=upload,
        serial=upload.text("serial", serial),
        model=model,
        version=session.current,
        threshold=threshold,
        wants_heatmap=heatmap,
    )
    return await request.app.state.line.score(part)


@router.get("/api/server")
async def server(request: Request) -> dict[str, Any]:
    """The names of the server's models, and whether it keeps a history."""
    return {"models": list(request.app.state.sessions), "history": request.app.state.history is not None}


@router.get("/health")
async def health(request: Request) -> dict[str, str | bool]:
    """`ready` is true once every model can score."""
    sessions = request.app.state.sessions.values()
    return {"status": "ok", "ready": all(session.current.detector.is_fitted for session in sessions)}


@router.get("/metrics", response_class=Response)
async def prometheus(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(request.app.state.line.metrics.registry), media_type=CONTENT_TYPE_LATEST)
