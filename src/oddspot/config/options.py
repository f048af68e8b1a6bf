"""The parts of a method, as `--set` and `options=` take them. A model file spells out every one."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from oddspot.config.tsc_options import TscOptions

# A block of the backbone, as a fraction of its depth, so that a choice carries over to other backbones.
Depth = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]


class Options(TscOptions):
    """What every method has."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # Names from `oddspot.cues`. One that is not named here is off.
    cues: tuple[str, ...]
    # Patches to an image. None is the backbone's own count.
    cells: int | None = Field(None, ge=4, le=6400)
    square: bool = False
    # None takes int8 only on a CPU without bf16, which is closer to float32.
    int8: bool | None = None


class DefaultOptions(Options):
    """The default method. docs/how-it-works.md says what each number does."""

    cues: tuple[str, ...] = (
        *("unfamiliar", "missing", "strange"),
        *("wrong_way", "wrong_size", "place_colour", "place_texture", "place_detail"),
        *("overall_colour", "colour_amounts"),
    )
    levels: int = Field(1, ge=1, le=2)
    # The closest views count in full, and the next ones less and less.
    views: int = Field(6, ge=1, le=64)
    fading_views: int = Field(4, ge=0, le=64)
    # Blocks 7 and 8, and 6 and 8, of DINOv2.
    token_depths: tuple[Depth, ...] = Field((7 / 12, 8 / 12), min_length=1)
    attention_depths: tuple[Depth, ...] = (6 / 12, 8 / 12)
    attention_power: float = Field(0.085, ge=0)
    map_blur: float = Field(2.0, gt=0)
    # A patch is normal when several views agree on it, so that one lucky match cannot clear it.
    agreeing_views: int = Field(3, ge=1)
    # Unless one view matches it this many times better: a reference itself must come out normal.
    clearly_better: float = Field(2.0, ge=1)
    # A score averages the worst patches: as many as this share of the grid's side, or of its area.
    unfamiliar_share: Share = 0.32
    missing_share: Share = 0.03
    missing_weight: float = Field(0.7, ge=0)
    # Good images are rarely further than this from the nearest reference as a whole.
    strange_from: float = Field(0.15, ge=0)
    strange_weight: float = Field(4.0, ge=0)
    # Whether a scan is also compared voxel by voxel with references of the same subject, and the least change that
    # then counts: in Hounsfield units for CT, and otherwise in grey levels.
    follow_up: bool = True
    least_change_hu: float = Field(9.0, gt=0)
    least_change_grey: float = Field(12.0, gt=0)


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"cells": 196, "int8": True},
    "balanced": {"cells": 400, "int8": True},
    "accurate": {"cells": 784, "levels": 2, "int8": True},
}
