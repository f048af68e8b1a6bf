"""Describes the model, and sets its threshold and masks. Undoes, saves, opens and downloads it."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from oddspot.backbones.catalog import REVISIONS
from oddspot.detector import Detector
from oddspot.errors import ModelFileError, UsageError
from oddspot.server.api.facts import ModelFacts, describe
from oddspot.server.api.parameters import NamedSession
from oddspot.server.errors import NotFoundError
from oddspot.server.uploads import OPENAPI, Files
from oddspot.sinks.report.pictures import stencil

router = APIRouter(prefix="/api", tags=["model"])
STENCIL_SIDE = 1024
MaskKind = Literal["ignore", "zones"]
SETTERS = {"ignore": Detector.set_ignore, "zones": Detector.set_zones}
MASK_NAMES = {"ignore": "the ignored region", "zones": "the zones"}
Expected = Annotated[int | None, Query(alias="version", description="Refuse unless the model is at this version.")]


class Saved(ModelFacts):
    """The model after saving."""

    backup: str | None = Field(description="If the file held another model, the name of its backup.")


@router.get("/model")
def model(session: NamedSession) -> ModelFacts:
    """The model in use."""
    return describe(session)


@router.put("/threshold")
def set_threshold(session: NamedSession, threshold: Annotated[float | None, Body(embed=True)] = None) -> ModelFacts:
    """Keep a threshold in the model, through later changes too. Null brings back the fitted one."""
    session.set_threshold(threshold)
    return describe(session)


@router.get("/masks/{kind}", response_class=Response)
def mask(session: NamedSession, kind: MaskKind) -> Response:
    """The ignored region or the zones as a PNG: white there, and clear elsewhere."""
    model = session.current.fitted.model
    if (held := model.ignore if kind == "ignore" else model.zones) is None:
        raise NotFoundError("the model has no such mask")
    return Response(stencil(held.mask, STENCIL_SIDE), media_type="image/png")


@router.put("/masks/{kind}", openapi_extra=OPENAPI)
def set_mask(session: NamedSession, kind: MaskKind, upload: Files) -> ModelFacts:
    """Ignore where this picture is white, or make each white blob a zone. It is stretched to the first reference."""
    drawn = upload.as_mask(session.current.fitted.model.references[0].size)
    session.edit(f"drawing {MASK_NAMES[kind]}", lambda detector: SETTERS[kind](detector, drawn))
    return describe(session)


@router.delete("/masks/{kind}")
def clear_mask(session: NamedSession, kind: MaskKind) -> ModelFacts:
    """Ignore nothing, or have no zones."""
    session.current.check_is_fitted()
    session.edit(f"clearing {MASK_NAMES[kind]}", lambda detector: SETTERS[kind](detector, None))
    return describe(session)


@router.post("/undo")
def undo(session: NamedSession, expected: Expected = None) -> ModelFacts:
    """Take back the last change to the model."""
    session.undo(expected)
    return describe(session)


@router.post("/redo")
def redo(session: NamedSession, expected: Expected = None) -> ModelFacts:
    """Make the last change that was undone again."""
    session.redo(expected)
    return describe(session)


@router.post("/model/save", responses={409: {"description": "It has no file, or its file has changed."}})
def save(session: NamedSession) -> Saved:
    """Write the model to the file that the server was started with."""
    backup = session.save()
    return Saved(**dict(describe(session)), backup=backup.name if backup else None)


@router.post("/model/reload")
def reload(session: NamedSession) -> ModelFacts:
    """Use the file that the server was started with, as it is now."""
    session.reload()
    return describe(session)


@router.get("/model/file", response_class=FileResponse)
def download(session: NamedSession) -> FileResponse:
    """The model as a file."""
    folder = tempfile.TemporaryDirectory(prefix="oddspot-")
    session.save_for_download(path := Path(folder.name) / "model.oddspot")
    return FileResponse(path, filename=(session.current.path or path).name, background=BackgroundTask(folder.cleanup))


@router.put("/model/file", openapi_extra=OPENAPI)
def open_model(session: NamedSession, upload: Files) -> ModelFacts:
    """Use this model in place of the current one. It has no file on the server, so it cannot be saved there."""
    path, current = upload.only_file(), session.current.detector
    try:
        detector = Detector.load(path, device=current.runtime)
    except ModelFileError as error:
        raise ModelFileError(str(error).replace(str(path), "the file")) from error
    # A file's header names its weights, and must not be able to point the server at a folder or a download.
    in_use = list(current.model.backbones.values()) if current.is_fitted else []
    for backbone in detector.model.backbones.values():
        if backbone not in in_use and (backbone.name, backbone.revision) not in REVISIONS.items():
            raise UsageError("this model has a backbone of its own; open it with `oddspot serve MODEL`")
    session.open(detector)
    return describe(session)
