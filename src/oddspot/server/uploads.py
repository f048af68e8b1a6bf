"""A request's files, on disk under names that the server chose. A client's names are only ever labels."""

import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Source
from oddspot.images.scan import MAX_FRAMES
from oddspot.images.transforms.masks import read_mask, stretched
from oddspot.images.transforms.resize import Size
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
    """Each file with the name that the client gave it, and the form's field that it came in."""

    labels: dict[Path, str]
    fields: dict[Path, str] = field(default_factory=dict)
    # The form's other fields.
    texts: dict[str, str] = field(default_factory=dict)

    def sources(self) -> list[Source]:
        """DICOM files that form a series become one input."""
        try:
            found = discover(self.labels).sources
        except UsageError as error:
            raise ImageError(str(error)) from error
        return [
            replace(
                one,
                # What follows the path names a file in an archive, or one of a file's volumes.
                name=self.labels[one.paths[0]] + one.name.removeprefix(str(one.paths[0])),
                labels=tuple(self.labels[path] for path in one.paths),
            )
            for one in found
        ]

    def text(self, name: str, in_query: str | None) -> str | None:
        """A short text that may come in the query or as a field of the form."""
        text = in_query or self.texts.get(name) or None
        if text and len(text) > LONGEST_LABEL:
            raise UsageError(f"{name} is past the limit of {LONGEST_LABEL} characters")
        return text

    def only_file(self) -> Path:
        """Raises `UsageError` if there are several."""
        if len(self.labels) != 1:
            raise UsageError("send exactly one file")
        return next(iter(self.labels))

    def as_mask(self, size: Size) -> np.ndarray:
        """The one file as a mask of 0 and 255. It is stretched, as a page paints at a size of its own."""
        return stretched(read_mask(Source((self.only_file(),), "the mask"), "the mask"), size) * np.uint8(255)

    def split_off(self, name: str) -> "tuple[Upload, list[Source]]":
        """The upload without one field's files, and those files."""
        apart = [Source((path,), self.labels[path]) for path, its in self.fields.items() if its == name]
        return Upload({path: label for path, label in self.labels.items() if self.fields.get(path) != name}), apart


def _copy(part: UploadFile, path: Path) -> None:
    with path.open("wb") as stream:
        shutil.copyfileobj(part.file, stream)


async def receive(request: Request) -> AsyncIterator[Upload]:
    """The body itself, or the files of a form. They are deleted when the request ends."""
    with tempfile.TemporaryDirectory(prefix="oddspot-") as folder:
        labels, fields, texts = {}, {}, {}
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            async with request.form(max_files=MAX_FRAMES) as form:
                for number, (name, part) in enumerate(form.multi_items()):
                    if isinstance(part, UploadFile):
                        path = Path(folder) / f"{number:05}"
                        labels[path], fields[path] = (part.filename or "upload")[-LONGEST_LABEL:], name
                        await run_in_threadpool(_copy, part, path)
                    else:
                        texts[name] = part
        else:
            labels[path := Path(folder) / "body"] = "upload"
            with path.open("wb") as stream:
                async for chunk in request.stream():
                    stream.write(chunk)
        if not labels:
            raise UsageError("the form holds no file")
        yield Upload(labels, fields, texts)


Files = Annotated[Upload, Depends(receive)]
