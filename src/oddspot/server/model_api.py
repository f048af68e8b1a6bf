"""Describes and changes the model in memory. Only `save` touches the model's file."""

import tempfile
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from oddspot.backbones.catalog import REVISIONS
from oddspot.detector import Detector
from oddspot.errors import ModelFileError
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.resize import as_bytes
from oddspot.server.uploads import OPENAPI, Files
from oddspot.server.workbench import ModelSession
from oddspot.sinks.report.pictures import jpeg, png, shrunk

THUMBNAIL_SIDE = 720


class ReferenceFacts(BaseModel):
    name: str
    odd: bool


class ModelFacts(BaseModel):
    version: int
    method: str
    preset: str
    references: list[ReferenceFacts] = []
    threshold: float | None = None
    fitted_threshold: float | None = None
    promise: str | None = None
    smallest_visible_defect: float | None = None
    ignores: bool = False
    undo: str | None
    can_save: bool
    unsaved: bool


def describe(bench: ModelSession) -> ModelFacts:
    version = bench.current
    detector, settings = version.detector, version.detector.settings
    facts = ModelFacts(
        version=version.number,
        method=settings.method,
        preset=settings.preset,
        undo=bench.undoable,
        can_save=bench.path is not None,
        unsaved=version is not bench.saved,
    )
    if detector.is_fitted:
        model = detector.model
        facts.references = [ReferenceFacts(name=one.name, odd=i in model.odd) for i, one in enumerate(model.references)]
        facts.threshold, facts.fitted_threshold = detector.threshold, model.calibration.fitted
        facts.promise, facts.smallest_visible_defect = detector.promise, detector.smallest_visible_defect
        facts.ignores = model.ignore is not None
    return facts


def _opened(path: Path, current: Detector) -> Detector:
    """A file's header names its weights, and must not be able to point the server at a folder or a download."""
    try:
        detector = Detector.load(path, device=current.runtime)
    except ModelFileError as error:
        raise ModelFileError(str(error).replace(str(path), "the file")) from error
    in_use = list(current.model.backbones.values()) if current.is_fitted else []
    for backbone in detector.model.backbones.values():
        if backbone not in in_use and (backbone.name, backbone.revision) not in REVISIONS.items():
            raise HTTPException(400, "this model has a backbone of its own; open it with `oddspot serve MODEL`")
    return detector


def model_api(bench: ModelSession) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["model"])

    @router.get("/model")
    def model() -> ModelFacts:
        """The model in use."""
        return describe(bench)

    @router.post("/references", openapi_extra=OPENAPI)
    def add_references(upload: Files) -> ModelFacts:
        """Add good images. With no model yet, this fits one. One bad file and none is added."""
        good = upload.sources()
        bench.change(
            "adding references", lambda detector: detector.add(good) if detector.is_fitted else detector.fit(good)
        )
        return describe(bench)

    @router.get("/references/{index}", response_class=Response)
    def reference_picture(index: int) -> Response:
        """A reference, or its middle slice, as a JPEG at working size."""
        model = bench.current.fitted.model
        if not 0 <= index < len(model.references):
            raise HTTPException(404, "there is no such reference")
        frames, levels = model.references[index].frames, model.references[index].levels
        picture = as_bytes(model.intensity.for_levels(levels)(frames[len(frames) // 2]))
        return Response(jpeg(shrunk(picture, THUMBNAIL_SIDE)), media_type="image/jpeg")

    @router.put("/threshold")
    def set_threshold(threshold: Annotated[float | None, Body(embed=True)] = None) -> ModelFacts:
        """Keep a threshold in the model until its references change. Null brings back the fitted one."""
        bench.change("setting the threshold", lambda detector: detector.set_threshold(threshold))
        return describe(bench)

    @router.get("/ignore", response_class=Response)
    def ignore_mask() -> Response:
        """The mask as a PNG, white where ignored and clear elsewhere."""
        if (ignore := bench.current.fitted.model.ignore) is None:
            raise HTTPException(404, "nothing is ignored")
        palette = np.array([[0, 0, 0, 0], [255, 255, 255, 255]], np.uint8)
        return Response(png(ignore.mask.astype(np.uint8), palette), media_type="image/png")

    @router.put("/ignore", openapi_extra=OPENAPI)
    def set_ignore(upload: Files) -> ModelFacts:
        """Ignore where this picture is white. It is stretched to the references' size."""
        drawn = IgnoreMask.read(upload.sources()[0]).mask.astype(np.uint8)

        def edit(detector: Detector) -> Detector:
            size = detector.model.references[0].size
            return detector.set_ignore(cv2.resize(drawn, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT))

        bench.change("ignoring a region", edit)
        return describe(bench)

    @router.delete("/ignore")
    def clear_ignore() -> ModelFacts:
        """Ignore nothing."""
        bench.change("clearing the ignored region", lambda detector: detector.set_ignore(None))
        return describe(bench)

    @router.post("/undo")
    def undo() -> ModelFacts:
        """Take back the last change to the model."""
        bench.undo()
        return describe(bench)

    @router.post("/model/save")
    def save() -> ModelFacts:
        """Write the model to the file that the server was started with."""
        bench.save()
        return describe(bench)

    @router.get("/model/file", response_class=FileResponse)
    def download() -> FileResponse:
        """The model as a file."""
        folder = tempfile.TemporaryDirectory(prefix="oddspot-")
        bench.current.fitted.save(path := Path(folder.name) / "model.oddspot")
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    @router.put("/model/file", openapi_extra=OPENAPI)
    def open_model(upload: Files) -> ModelFacts:
        """Use this model file in place of the current model."""
        bench.change("opening a model", lambda detector: _opened(upload.only_file(), detector))
        return describe(bench)

    return router
