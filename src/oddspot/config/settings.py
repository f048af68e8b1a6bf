"""Every choice that shapes a model, checked in one place."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from oddspot.backbones.catalog import DINOV2_SMALL, SIGLIP_BASE
from oddspot.calibration.tsc import Operator
from oddspot.errors import UsageError
from oddspot.images.scan import Span
from oddspot.images.transforms.windows import parse_window

Depth = Annotated[float, Field(gt=0, le=1)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Options(Strict):
    """The parts of one method. docs/papers.md and docs/usage.md say what each does."""

    # Patches to an image. None is the backbone's own count.
    cells: int | None = Field(None, ge=4, le=6400)
    square: bool = False
    # None takes int8 only on a CPU without bf16, which is nearly as fast and three times closer to float32.
    int8: bool | None = None
    tsc: bool = False
    operator: Operator = "pagerank"


class DefaultOptions(Options):
    levels: int = Field(1, ge=1, le=2)
    views: int = Field(8, ge=1, le=64)


class PaperOptions(Options):
    depths: tuple[Depth, ...] = Field(min_length=1)
    # "same" takes the memory from the main backbone, as the papers do.
    memory_backbone: str = DINOV2_SMALL
    language: bool = True
    normal_prompts: tuple[str, ...] = ()
    abnormal_prompts: tuple[str, ...] = ()
    sparsity: float = Field(0.64, ge=0)
    bank: int = Field(8192, ge=16)


class VlpfOptions(PaperOptions):
    depths: tuple[Depth, ...] = Field((0.25, 0.5, 0.75, 1.0), min_length=1)
    vlpf: bool = True
    reweight: bool = True
    regions: bool = True
    # The paper's 0.5 suits CLIP ViT-L. None cuts each image one deviation above its mean prior.
    prior_cut: float | None = None
    adapter: str | None = None
    painted: int = Field(32, ge=1, le=4096)
    epochs: int = Field(10, ge=1)


class RempOptions(VlpfOptions):
    # The paper, too, runs its backbone at well above the size that it was trained at.
    cells: int | None = Field(400, ge=4, le=6400)
    gpr: bool = True
    ctb: bool = True


class MuscOptions(VlpfOptions):
    square: Literal[True] = True
    language: bool = False
    vlpf: bool = False
    others: int = Field(32, ge=1)


class CcbOptions(PaperOptions):
    depths: tuple[Depth, ...] = Field((3 / 12, 8 / 12), min_length=1)
    tsc: bool = True
    ccb: bool = True
    vv_attention: bool = True
    projector: bool = True
    global_loss: bool = True
    memory: Literal["nearest", "mean", "ictr"] = "nearest"
    refined_memory: bool = True
    centred_text: bool = True
    centroids: int = Field(20, ge=1)
    temperature: float = Field(0.1, gt=0)
    iterations: int = Field(1, ge=0)
    margin: float = Field(0, ge=0)
    steps: int = Field(100, ge=1)
    prompt_interval: int = Field(10, ge=1)


OPTIONS: dict[str, type[Options]] = {
    "default": DefaultOptions,
    "remp-ad": RempOptions,
    "ccb-tsc": CcbOptions,
    "musc": MuscOptions,
}
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"cells": 196, "views": 6, "int8": True},
    "balanced": {"cells": 400},
    "accurate": {"cells": 1156, "levels": 2},
}


class Settings(Strict):
    method: Literal["default", "remp-ad", "ccb-tsc", "musc"] = "default"
    preset: Literal["fast", "balanced", "accurate"] = "balanced"
    backbone: str | None = None
    object: str | None = Field(None, max_length=200)
    false_alarms: float = Field(0.05, gt=0, lt=1)
    smallest_defect: float | None = Field(None, gt=0)
    window: str | None = None
    seed: int = Field(0, ge=0)
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_the_rest(self) -> Self:
        self.resolved, self.window_span  # noqa: B018
        return self

    @cached_property
    def resolved(self) -> Options:
        preset = PRESETS[self.preset] if self.method == "default" else {}
        with plain_errors(f" for method {self.method}"):
            return OPTIONS[self.method].model_validate(preset | self.options)

    @cached_property
    def window_span(self) -> Span | None:
        return parse_window(self.window) if self.window else None

    def backbone_names(self) -> dict[str, str]:
        main = self.backbone or (DINOV2_SMALL if self.method == "default" else SIGLIP_BASE)
        memory = getattr(self.resolved, "memory_backbone", "same")
        return {"main": main} | ({} if memory in ("same", main) else {"memory": memory})

    def pinned(self) -> "Settings":
        """With every option spelled out, so that a saved model does not move with later defaults."""
        return Settings.model_validate(self.model_dump() | {"options": self.resolved.model_dump(mode="json")})


@contextmanager
def plain_errors(context: str = "") -> Iterator[None]:
    """Turns pydantic's report into one line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), UsageError):
            raise cause from None
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise UsageError(f"there is no setting {name!r}{context}") from None
        raise UsageError(f"{name} = {first['input']!r}: {first['msg'].lower()}") from None
