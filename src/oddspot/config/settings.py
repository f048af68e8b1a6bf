"""The choices that shape a model. The command's options, `Detector`'s keywords and settings files derive from here.

A plain dataclass, so that `oddspot --help` can read it without loading pydantic, which checks it later.
"""

from dataclasses import dataclass, field
from typing import Any, Literal


def setting(default: Any, metavar: str, description: str, **bounds: float) -> Any:
    """A field with its help text. `bounds` are pydantic's, such as `gt` and `max_length`."""
    return field(default=default, metadata={"metavar": metavar, "description": description, **bounds})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every method shares. `options` holds a method's own parts, which `config.options` declares."""

    method: Literal["default", "remp-ad", "ccb-tsc", "musc"] = setting(
        "default", "NAME", "default, remp-ad, ccb-tsc or musc."
    )
    preset: Literal["fast", "balanced", "accurate"] = setting(
        "balanced", "NAME", "fast, balanced (the default) or accurate."
    )
    backbone: str | None = setting(None, "NAME|DIR", "A Hugging Face model, or a folder that holds one.")
    object: str | None = setting(
        None, "TEXT", 'What the images show, such as "chest x-ray", for prompts.', max_length=200
    )
    false_alarms: float = setting(0.05, "RATE", "The share of good images that may be flagged (0.05).", gt=0, lt=1)
    pose: Literal["auto", "fixed", "free"] = setting(
        "auto", "NAME", "fixed if parts lie one way, free if any way, or auto (the default) to go by the good images."
    )
    tolerate: float | None = setting(None, "PX", "Marks up to this many pixels across are no defects.", gt=0, le=1000)
    smallest_defect: float | None = setting(None, "PIXELS", "Tile large images to see defects this small.", gt=0)
    window: str | None = setting(None, "NAME|C,W", "lung, liver, brain, bone, or a centre and width.")
    level: int | None = setting(None, "N", "For whole slides: the pyramid's level, from 0 for the finest.", ge=0)
    seed: int = setting(0, "N", "For the methods that train (0).", ge=0)
    options: dict[str, Any] = field(default_factory=dict)

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012
