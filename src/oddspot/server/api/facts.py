"""What the API says of a model."""

from pydantic import BaseModel, Field

from oddspot.model.info import BadInfo, ReferenceInfo
from oddspot.server.session import ModelSession, Version


class ModelFacts(BaseModel):
    """A model, which has no references and no threshold before it is fitted."""

    version: int = Field(description="Rises with each change while the server runs. Undo brings an earlier one back.")
    method: str
    preset: str
    fingerprint: str | None = None
    references: list[ReferenceInfo] = []
    bad: list[BadInfo] = []
    threshold: float | None = None
    fitted_threshold: float | None = None
    promise: str | None = None
    pose: str | None = None
    pose_reason: str | None = None
    smallest_visible_defect: float | None = None
    ignores: bool = False
    zones: int = 0
    undo: str | None = Field(description="The change that /api/undo would take back.")
    redo: str | None
    file: str | None = Field(description="The name of the file that /api/model/save writes.")
    can_save: bool
    unsaved: bool


def describe(session: ModelSession, version: Version | None = None) -> ModelFacts:
    """By default, of the current version."""
    version = version or session.current
    detector = version.detector
    return ModelFacts(
        **(dict(detector.info()) if detector.is_fitted else {}),
        version=version.number,
        method=detector.settings.method,
        preset=detector.settings.preset,
        undo=session.undoable,
        redo=session.redoable,
        file=version.path.name if version.path else None,
        can_save=version.path is not None,
        unsaved=session.is_unsaved(version),
    )
