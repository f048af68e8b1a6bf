"""A request's files, on disk under names that the server chose. A client's names are only ever labels."""

import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Source
from oddspot.images.scan import MAX_FRAMES
from oddspot.sources.discovery import discover

LONGEST_LABEL = 255
_BINARY = {"type": "string", "format": "binary"}
OPENAPI = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"properties": {"file": {"type": "array", "items": _BINARY}}}},
        },
    }
}


@dataclass(frozen=True)
class Upload:
    labels: dict[Path, str]

    def sources(self) -> list[Source]:
        """DICOM files that form a series become one input."""
        try:
            found = discover(self.labels).sources
        except UsageError as error:
            raise ImageError(str(error)) from error
        return [
            replace(one, name=self.labels[one.paths[0]], labels=tuple(map(self.labels.__getitem__, one.paths)))
            for one in found
        ]

    def only_file(self) -> Path:
        if len(self.labels) != 1:
            raise HTTPException(400, "send exactly one file")
        return next(iter(self.labels))


def _copy(part: UploadFile, path: Path) -> None:
    with path.open("wb") as stream:
        shutil.copyfileobj(part.file, stream)


async def receive(request: Request) -> AsyncIterator[Upload]:
    """The body itself, or the files of a form. They are deleted when the request ends."""
    with tempfile.TemporaryDirectory(prefix="oddspot-") as folder:
        labels = {}
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            async with request.form(max_files=MAX_FRAMES) as form:
                for number, (_, part) in enumerate(form.multi_items()):
                    if isinstance(part, UploadFile):
                        labels[path := Path(folder) / f"{number:05}"] = (part.filename or "upload")[-LONGEST_LABEL:]
                        await run_in_threadpool(_copy, part, path)
        else:
            labels[path := Path(folder) / "body"] = "upload"
            with path.open("wb") as stream:
                async for chunk in request.stream():
                    stream.write(chunk)
        if not labels:
            raise HTTPException(400, "the form holds no file")
        yield Upload(labels)


Files = Annotated[Upload, Depends(receive)]
