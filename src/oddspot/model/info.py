"""What a model holds, for a person or a program to read."""

from pydantic import BaseModel

from oddspot.config.settings import Settings


class ReferenceInfo(BaseModel):
    """A good image. An odd one looks defective or unlike the others, and is not matched against."""

    name: str
    odd: bool


class BadInfo(BaseModel):
    """A bad example. A doubtful one would have passed had it not been shown, as a good part filed as bad does."""

    name: str
    defect_type: str | None
    doubtful: bool
    has_mask: bool


class ModelInfo(BaseModel):
    """What `oddspot info` prints. Names are unique, and are those that `remove` takes."""

    references: list[ReferenceInfo]
    bad: list[BadInfo]
    # With every option spelled out.
    settings: Settings
    backbones: dict[str, str]
    pose: str
    pose_reason: str
    # The cues that count in this model.
    cues: list[str]
    zones: int
    ignores: bool
    threshold: float
    fitted_threshold: float
    # Where the threshold came from, and what it promises.
    promise: str
    smallest_visible_defect: float
    fingerprint: str
    # Of the file that the model was opened from. It is always saved in the newest.
    format: int
