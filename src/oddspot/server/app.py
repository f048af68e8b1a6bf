"""Puts the server together."""

import threading
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.requests import ClientDisconnect

from oddspot.errors import ImageError, OddspotError, WeightsError
from oddspot.server.api import examples, line, model, review, viewer
from oddspot.server.api import history as history_api
from oddspot.server.errors import FullError, NotFoundError, StateError
from oddspot.server.guard import Guard
from oddspot.server.limits import Limits, UploadLimiter
from oddspot.server.line import Line
from oddspot.server.open_input import OpenInput
from oddspot.server.review import Review
from oddspot.server.session import ModelSession
from oddspot.sinks.history import History, HistoryError
from oddspot.sinks.report.report import SHARED

PAGE = Path(__file__).with_name("page")
ASSETS = {file.name: file for file in (*PAGE.iterdir(), *SHARED.iterdir())}
# Named here because Windows' registry may call a script plain text, which browsers refuse to run.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# The first kind that fits counts.
STATUSES: dict[type[Exception], int] = {
    NotFoundError: 404,
    StateError: 409,
    ImageError: 422,
    FullError: 503,
    WeightsError: 503,
    HistoryError: 507,
    OSError: 507,
    OddspotError: 400,
    ClientDisconnect: 400,
}


def _refuse(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    detail = f"the server could not write a file: {error.strerror}" if isinstance(error, OSError) else str(error)
    return JSONResponse({"detail": detail}, status)


def _asset(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError("the page has no such file")
    return FileResponse(ASSETS[name], media_type=MEDIA_TYPES[ASSETS[name].suffix])


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    for one in app.state.reviews.values():
        one.close()


def create_app(
    sessions: Mapping[str, ModelSession],
    *,
    history: History | None = None,
    token: str | None = None,
    limits: Limits | None = None,
) -> FastAPI:
    """The pages and the API.

    Parameters
    ----------
    sessions : mapping
        One or more models, by name.
    history : History, optional
        Where each call of /api/score is recorded.
    token : str, optional
        What every caller must send. Without one, the server answers only as localhost.
    limits : Limits, optional
    """
    limits = limits or Limits()
    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(title="oddspot", version=version("oddspot"), docs_url=None, redoc_url=None, lifespan=_lifespan)
    state, runtime = app.state, next(iter(sessions.values())).current.detector.runtime
    state.sessions, state.history = sessions, history
    state.reviews = {name: Review(session, limits) for name, session in sessions.items()}
    state.line, state.open_input = Line(list(sessions), runtime.workers, history), OpenInput()
    # A page tells by this that the server has been restarted.
    state.started = uuid.uuid4().hex
    state.stopping = threading.Event()

    app.add_middleware(UploadLimiter, limits=limits, stopping=state.stopping)
    app.add_middleware(Guard, token=token)
    for kind in STATUSES:
        app.add_exception_handler(kind, _refuse)
    for calls in (line, model, examples, history_api, review, viewer):
        app.include_router(calls.router)
    app.get("/", include_in_schema=False)(lambda: _asset("index.html"))
    app.get("/line", include_in_schema=False)(lambda: _asset("line.html"))
    app.get("/page/{name}", include_in_schema=False)(_asset)
    return app
