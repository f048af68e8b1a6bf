"""Reads the history, and overrules its verdicts."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from oddspot.errors import UsageError
from oddspot.result import Verdict
from oddspot.server.errors import NotFoundError
from oddspot.sinks.history import Filter, History

router = APIRouter(prefix="/api/history", tags=["history"])
TREND_PARTS, YIELD_SPAN, EVENTS = 300, "24h", 5


async def _history(request: Request) -> History:
    if request.app.state.history is None:
        raise NotFoundError("this server keeps no history; start it with --history FILE")
    return request.app.state.history


ServersHistory = Annotated[History, Depends(_history)]


class Overruling(BaseModel):
    """A person's verdict in place of the model's."""

    verdict: Literal["normal", "anomalous"]
    who: str | None = Field(None, max_length=200)
    why: str | None = Field(None, max_length=2000)


@router.get("")
def last_parts(
    history: ServersHistory,
    model: str | None = None,
    serial: str | None = None,
    verdict: Verdict | None = None,
    count: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[dict[str, Any]]:
    """The last records, newest first."""
    return [record.to_dict() for record in history.last(count, Filter(model=model, serial=serial, verdict=verdict))]


@router.get("/summary")
def summary(history: ServersHistory, model: str | None = None) -> dict[str, Any]:
    """The yield of each hour of the last day, the last parts' scores, and what a station has noted."""
    hours = history.yield_by_hour(Filter(model=model, since=YIELD_SPAN))
    return {
        "hours": [hour.to_dict() for hour in hours],
        "trend": history.trend(TREND_PARTS, Filter(model=model)),
        "events": history.events(EVENTS, Filter(since=YIELD_SPAN)),
    }


@router.get("/{id}/picture", response_class=Response)
def picture(history: ServersHistory, id: int, heatmap: bool = False) -> Response:
    """A reject as a JPEG."""
    if (content := history.picture(id, heatmap=heatmap)) is None:
        raise NotFoundError("the history keeps no picture of that part")
    return Response(content, media_type="image/jpeg")


@router.post("/{id}/overrule")
def overrule(history: ServersHistory, id: int, overruling: Overruling) -> dict[str, Any]:
    """Give a part another final verdict. The model's own stays on record."""
    try:
        return history.overrule(id, overruling.verdict, who=overruling.who, why=overruling.why).to_dict()
    except UsageError as error:
        raise NotFoundError(str(error)) from error
