"""Parameters that several calls take, among them the model that a request names."""

from typing import Annotated

from fastapi import Depends, Query, Request

from oddspot.errors import UsageError
from oddspot.server.errors import NotFoundError
from oddspot.server.review import Review
from oddspot.server.session import ModelSession


async def _name(
    request: Request, model: Annotated[str | None, Query(description="Needed if the server holds several.")] = None
) -> str:
    names = list(request.app.state.sessions)
    # A default would judge one product by another's model.
    if model is None and len(names) > 1:
        raise UsageError(f"this server holds several models; add ?model=NAME, one of {', '.join(names)}")
    if model is not None and model not in names:
        raise NotFoundError(f"there is no model of that name; this server holds {', '.join(names)}")
    return model or names[0]


ModelName = Annotated[str, Depends(_name)]


async def _session(request: Request, name: ModelName) -> ModelSession:
    return request.app.state.sessions[name]


async def _review(request: Request, name: ModelName) -> Review:
    return request.app.state.reviews[name]


NamedSession = Annotated[ModelSession, Depends(_session)]
NamedReview = Annotated[Review, Depends(_review)]
Threshold = Annotated[float | None, Query(gt=0, allow_inf_nan=False, description="In place of the model's own.")]
DefectType = Annotated[str | None, Query(description='Such as "scratch".')]
