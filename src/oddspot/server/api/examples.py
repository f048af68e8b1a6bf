"""Adds, shows and removes the images that a model learns from: references and bad examples."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from oddspot.detector import Detector
from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Source
from oddspot.images.readers.dispatch import read
from oddspot.server.api.facts import ModelFacts, describe
from oddspot.server.api.parameters import DefectType, NamedSession
from oddspot.server.errors import NotFoundError
from oddspot.server.session import ModelSession, held_by
from oddspot.server.uploads import OPENAPI, Files
from oddspot.sinks.report.pictures import jpeg, shrunk
from oddspot.support.words import counted

router = APIRouter(prefix="/api", tags=["examples"])
SkipUnreadable = Annotated[bool, Query(description="Add the readable files, and list the others as `unreadable`.")]


class Added(ModelFacts):
    """The model after adding images."""

    added: list[str] = Field(description="The new images' names in the model.")
    duplicates: int = Field(description="How many it held already.")
    unreadable: list[str] = Field(description="Each file that was skipped, with the cause.")


def _readable(sources: list[Source], level: int | None) -> tuple[list[Source], list[str]]:
    usable, problems = [], []
    for source in sources:
        try:
            read(source, level=level)
            usable.append(source)
        except ImageError as error:
            problems.append(f"{source.name}: {error}")
    return usable, problems


def _add(
    session: ModelSession,
    noun: str,
    sources: list[Source],
    add: Callable[[Detector, list[Source]], Detector],
    *,
    skip_unreadable: bool,
) -> Added:
    level = session.current.detector.settings.level
    usable, problems = _readable(sources, level) if skip_unreadable else (sources, [])
    change = f"adding {counted(len(usable), noun)}"
    try:
        new = session.edit(change, lambda detector: add(detector, usable)) if usable else []
    except ImageError as error:
        raise ImageError(f"nothing was added: {error}") from error
    return Added(
        **dict(describe(session)),
        added=[example.name for example in new],
        duplicates=len(usable) - len(new),
        unreadable=problems,
    )


def _type_by_folder(source: Source) -> str | None:
    """As for `--bad rejects/`: rejects/scratch/1.png is a scratch, and rejects/1.png has no type."""
    folders = PurePosixPath(source.name).parts[:-1]
    return folders[1] if len(folders) > 1 else None


@router.post("/references", openapi_extra=OPENAPI)
def add_references(session: NamedSession, upload: Files, skip_unreadable: SkipUnreadable = False) -> Added:
    """Add good images, all or none. With no model yet, this fits one."""

    def add(detector: Detector, good: list[Source]) -> Detector:
        return detector.add(good) if detector.is_fitted else detector.fit(good)

    return _add(session, "good image", upload.sources(), add, skip_unreadable=skip_unreadable)


@router.post("/bad", openapi_extra=OPENAPI)
def add_bad_examples(
    session: NamedSession, upload: Files, defect_type: DefectType = None, skip_unreadable: SkipUnreadable = False
) -> Added:
    """Add bad images, all or none. A form may have a `mask` for each, in the same order, white on the defect."""
    session.current.check_is_fitted()
    images, masks = upload.split_off("mask")
    sources, defect_type = images.sources(), upload.text("defect_type", defect_type)
    if masks and len(masks) != len(sources):
        raise UsageError(f"{counted(len(sources), 'image')} came with {counted(len(masks), 'mask')}; send one for each")
    mask_of = dict(zip(sources, masks, strict=False))

    def add(detector: Detector, bad: list[Source]) -> Detector:
        by_type = defaultdict(list)
        for source in bad:
            by_type[defect_type or _type_by_folder(source)].append(source)
        in_order = [mask_of.get(source) for group in by_type.values() for source in group]
        return detector.add(bad=by_type, bad_masks=in_order)

    return _add(session, "bad example", sources, add, skip_unreadable=skip_unreadable)


def _check_held(detector: Detector, names: list[str]) -> None:
    if missing := set(names).difference(example.name for example in held_by(detector)):
        raise NotFoundError(f"the model holds no image named {min(missing)}")


@router.delete("/examples")
def remove(session: NamedSession, names: Annotated[list[str], Query(alias="name")]) -> ModelFacts:
    """Take out references or bad examples, all or none, by their names in /api/model."""
    _check_held(session.current.fitted, names)
    what = names[0] if len(names) == 1 else counted(len(names), "image")
    session.edit(f"removing {what}", lambda detector: detector.remove(names))
    return describe(session)


@router.get("/examples/picture", response_class=Response)
def picture(session: NamedSession, name: str, side: Annotated[int, Query(ge=16)] = 1024) -> Response:
    """A reference or bad example as a JPEG, at working size or with no side past `side`."""
    _check_held(detector := session.current.fitted, [name])
    return Response(jpeg(shrunk(detector.picture_of(name), side)), media_type="image/jpeg")
