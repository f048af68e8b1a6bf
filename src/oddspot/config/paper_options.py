"""The parts of the papers' methods. docs/papers.md says what each does."""

from typing import Literal

from pydantic import Field

from oddspot.backbones.catalog import DINOV2_SMALL
from oddspot.config.options import Depth, Options


class PaperOptions(Options):
    """What both papers' methods share."""

    cues: tuple[str, ...] = ("fused",)
    depths: tuple[Depth, ...] = Field(min_length=1)
    # "same" takes the memory from the main backbone, as the papers do.
    memory_backbone: str = DINOV2_SMALL
    language: bool = True
    normal_prompts: tuple[str, ...] = ()
    abnormal_prompts: tuple[str, ...] = ()
    sparsity: float = Field(0.64, ge=0)
    bank: int = Field(8192, ge=16)


class VlpfOptions(PaperOptions):
    """ReMP-AD's language branch."""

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
    """ReMP-AD."""

    # The paper, too, runs its backbone at well above the size that it was trained at.
    cells: int | None = Field(400, ge=4, le=6400)
    gpr: bool = True
    ctb: bool = True


class MuscOptions(VlpfOptions):
    """MuSc, with or without ReMP-AD's language branch."""

    square: Literal[True] = True
    language: bool = False
    vlpf: bool = False
    others: int = Field(32, ge=1)


class CcbOptions(PaperOptions):
    """CCB/TSC."""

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
