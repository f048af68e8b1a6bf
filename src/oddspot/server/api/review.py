"""The review's list: adding to it, labelling, teaching the model from it, and downloading it."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import JSONResponse

from oddspot.detector import Detector
from oddspot.server.api.facts import describe
from oddspot.server.api.parameters import DefectType, NamedReview, NamedSession, Threshold
from oddspot.server.errors import StateError
from oddspot.server.review import Item, Review, finished, frame_of
from oddspot.server.session import Label, ModelSession, Version
from oddspot.server.uploads import OPENAPI, Files
from oddspot.sinks.report.cards import summary
from oddspot.sinks.report.report import Report
from oddspot.sinks.table import COLUMNS, Row, as_csv, rows_of, text_cell

router = APIRouter(prefix="/api/review", tags=["review"])
VERDICT_OF = {"good": "normal", "bad": "anomalous"}
LABEL_COLUMNS = ["label", "label_type", "overruled"]


def _entry(item: Item, version: Version) -> dict[str, Any]:
    entry = {"id": item.id, "name": item.source.name, "label": item.label(version), "taught": item.id in version.taught}
    if (result := item.result(version)) is None:
        return entry
    if not result.frames:
        return entry | {"error": result.error}
    scores = [frame.score for frame in result.frames]
    # The page decides the verdict, at a threshold that may be on its way anywhere.
    if_flagged = {"reason": result.cause, "defect_type": result.likely_type}
    more = {"allowance": result.allowance, "is_whole": not result.problem, "worst": scores.index(max(scores))}
    return entry | summary(result) | if_flagged | more


@router.get("")
def state(request: Request, session: NamedSession, review: NamedReview) -> JSONResponse:
    """The model and every input. One with neither a score nor an error is waiting."""
    version = session.current
    # Answered directly: FastAPI's own encoding takes ten times as long over 2,000 inputs.
    return JSONResponse({
        "started": request.app.state.started,
        "model": describe(session, version).model_dump(),
        "items": [_entry(item, version) for item in review.items.values()],
    })  # fmt: skip


@router.post("", status_code=202, openapi_extra=OPENAPI)
def add(review: NamedReview, upload: Files, label: Label | None = None) -> dict[str, int]:
    """Queue images for review. `label` says that they are all known to be good, or bad."""
    sources = upload.sources()
    added = len(review.add(sources, label))
    return {"added": added, "duplicates": len(sources) - added}


@router.delete("")
def clear(request: Request, review: NamedReview) -> None:
    """Delete every uploaded image and result."""
    review.clear()
    request.app.state.open_input.forget()


@router.put("/{id}/label")
def set_label(
    session: NamedSession, review: NamedReview, id: str, label: Annotated[Label | None, Body(embed=True)] = None
) -> None:
    """Say what an input really is, without changing the model. Null takes that back."""
    if id in session.current.taught:
        raise StateError("the model holds this image; remove it there to label it anew")
    review.find(id).mark = label


def _teach(session: ModelSession, item: Item, label: Label, add: Callable[[Detector], Detector]) -> dict[str, bool]:
    change = f"{'accepting' if label == 'good' else 'rejecting'} {item.source.name}"
    session.current.check_is_fitted()
    if not (is_new := bool(session.edit(change, add, item.id))):
        item.mark = label
    return {"added": is_new}


@router.post("/{id}/accept")
def accept(session: NamedSession, review: NamedReview, id: str) -> dict[str, bool]:
    """Make it a reference, and score the rest again. `added` is false if the model held it already."""
    item = review.find(id)
    return _teach(session, item, "good", lambda detector: detector.add([item.source]))


@router.post("/{id}/reject")
def reject(
    session: NamedSession, review: NamedReview, id: str, upload: Files, defect_type: DefectType = None
) -> dict[str, bool]:
    """Make it a bad example, as `accept` makes a reference. The body may be a mask, white on the defect."""
    item, masks, defect_type = review.find(id), None, upload.text("defect_type", defect_type)
    if upload.only_file().stat().st_size:
        masks = [upload.as_mask(frame_of(finished(item, session.current), 0).shown.size)]
    return _teach(
        session, item, "bad", lambda detector: detector.add(bad={defect_type: [item.source]}, bad_masks=masks)
    )


def _rows(review: Review, version: Version, threshold: float | None) -> Iterator[Row]:
    for item in review.items.values():
        *slices, row = rows_of(finished(item, version, threshold))
        if label := item.label(version):
            example = version.taught.get(item.id)
            row["label"], row["label_type"] = label, text_cell(example.defect_type if example else None)
            row["overruled"] = "" if VERDICT_OF[label] == row["verdict"] else VERDICT_OF[label]
        yield from (*slices, row)


def _attachment(content: bytes, name: str, media_type: str) -> Response:
    return Response(content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=media_type)


@router.get("/results.csv", response_class=Response)
def table(session: NamedSession, review: NamedReview, threshold: Threshold = None) -> Response:
    """The command's table, with each input's label, and the person's verdict where it differs from the model's."""
    content = as_csv(_rows(review, session.current, threshold), header=True, columns=[*COLUMNS, *LABEL_COLUMNS])
    return _attachment(content, "results.csv", "text/csv")


@router.get("/report.html", response_class=Response)
def report(session: NamedSession, review: NamedReview, threshold: Threshold = None) -> Response:
    """The command's report."""
    version = session.current
    page = Report(version.fitted)
    for item in review.items.values():
        page.write(finished(item, version, threshold))
    return _attachment("".join(page.render()).encode(errors="replace"), "report.html", "text/html")
