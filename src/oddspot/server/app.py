"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.requests import ClientDisconnect

from oddspot.detector import Detector
from oddspot.errors import ImageError, OddspotError, WeightsError
from oddspot.server.guard import Guard, Limits
from oddspot.server.line_api import line_api
from oddspot.server.model_api import model_api
from oddspot.server.review import Review
from oddspot.server.review_api import review_api
from oddspot.server.workbench import ModelSession
from oddspot.sinks import report

PAGE = Path(__file__).with_name("page")
ASSETS = {file.name: file for file in (*PAGE.iterdir(), *Path(report.__file__).parent.glob("common.*"))}
# Named here because Windows' registry may call a script plain text, which browsers refuse to run.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
STATUSES: dict[type[Exception], int] = {
    ImageError: 422,
    WeightsError: 503,
    OddspotError: 400,
    ClientDisconnect: 400,
    OSError: 507,
}


def _refuse(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    detail = f"the server could not write a file: {error.strerror}" if isinstance(error, OSError) else str(error)
    return JSONResponse({"detail": detail}, status)


def create_app(
    detector: Detector, path: Path | None = None, token: str | None = None, limits: Limits | None = None
) -> FastAPI:
    """`detector` need not be fitted. `path` is where Save writes."""
    limits, bench = limits or Limits(), ModelSession(detector, path)
    review = Review(bench, limits)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        review.close()

    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(title="oddspot", version=version("oddspot"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.add_middleware(Guard, token=token, limits=limits)
    for kind in STATUSES:
        app.add_exception_handler(kind, _refuse)
    for router in (line_api(bench), model_api(bench), review_api(bench, review)):
        app.include_router(router)

    @app.get("/", include_in_schema=False)
    @app.get("/page/{name}", include_in_schema=False)
    def page(name: str = "index.html") -> Response:
        if name not in ASSETS:
            return JSONResponse({"detail": "Not Found"}, 404)
        return FileResponse(ASSETS[name], media_type=MEDIA_TYPES[ASSETS[name].suffix])

    return app
