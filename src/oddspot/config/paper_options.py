"""The parts of the papers' methods. docs/papers.md says what each does, and which defaults are not the papers'."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, StrictBool, field_validator, model_validator

from oddspot.backbones.catalog import DINOV2_SMALL
from oddspot.config.options import Depth, Options, Share

Weight = Annotated[float, Field(ge=0, le=1)]
# PromptAD multiplies cosines by the logarithm of CLIP's scale.
PROMPTAD_TRAINING = {"logit_scale": 4.6, "learning_rate": 0.002}


class PaperOptions(Options):
    """What both papers' methods share."""

    # The papers' own values, where the defaults differ. `as_published` takes them for all that is not given.
    PUBLISHED: ClassVar[dict[str, Any]] = {"normed_memory": False, "fallback": "none", "peak_patches": 1}

    as_published: StrictBool = False
    cues: tuple[str, ...] = ("fused",)
    depths: tuple[Depth, ...] = Field(min_length=1)
    # "same" takes the memory from the main backbone, as the papers do.
    memory_backbone: str = DINOV2_SMALL
    # The memory's tokens are read through the next block's norm, whose gains mute channels that the network ignores.
    normed_memory: bool = True
    language: bool = True
    normal_prompts: tuple[str, ...] = ()
    abnormal_prompts: tuple[str, ...] = ()
    logit_scale: PositiveFloat = 100
    sparsity: float = Field(0.64, ge=0)
    # The prototype of a patch that keeps no weight above `sparsity`: its nearest bank patch, or none.
    fallback: Literal["nearest", "none"] = "nearest"
    bank: int = Field(8192, ge=16)
    # An image's score averages this many of its worst patches. The papers take one.
    peak_patches: int = Field(4, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _over_the_published_values(cls, given: dict[str, Any]) -> dict[str, Any]:
        return cls.PUBLISHED | given if given.get("as_published") else given


class VlpfOptions(PaperOptions):
    """ReMP-AD's language branch."""

    PUBLISHED = PaperOptions.PUBLISHED | {"prior_cut": 0.5, "text_weight": 0.5}

    depths: tuple[Depth, ...] = Field((0.25, 0.5, 0.75, 1.0), min_length=1)
    vlpf: bool = True
    reweight: bool = True
    regions: bool = True
    # The paper takes 100 neighbours on a grid of 37 x 37.
    prior_share: Share = 100 / 37**2
    # The paper's 0.5 suits CLIP ViT-L. None cuts each image one deviation above its mean prior.
    prior_cut: float | None = None
    # For the tokens inside the vision mask, and for the others.
    prior_weights: tuple[PositiveFloat, PositiveFloat] = (1.2, 0.8)
    reweighted_depths: tuple[Depth, ...] = (0.5, 0.75, 1.0)
    language_cut: Weight = 0.5
    region_weight: Weight = 0.2
    # The language branch's share of the map, and of the image's score.
    map_text_weight: Weight = 0.5
    text_weight: Weight = 0.5
    adapter: str | None = None
    painted: int = Field(32, ge=1, le=4096)
    epochs: int = Field(10, ge=1)


class RempOptions(VlpfOptions):
    """ReMP-AD."""

    PUBLISHED = VlpfOptions.PUBLISHED | {"turned_views": 0}

    # The paper, too, runs its backbone at well above the size that it was trained at.
    cells: int | None = Field(400, ge=4, le=6400)
    gpr: bool = True
    ctb: bool = True
    text_weight: Weight = 0.2
    # The tapped layers of a memory backbone that is not the main one: blocks 8 and 9 of DINOv2.
    memory_depths: tuple[Depth, ...] = Field((8 / 12, 9 / 12), min_length=1)
    # Turned and mirrored copies of the references fill the bank up to this many views.
    turned_views: int = Field(32, ge=0)
    bank: int = Field(16384, ge=16)

    @model_validator(mode="before")
    @classmethod
    def _given_depths_hold_for_both_backbones(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"memory_depths": given["depths"]} | given if "depths" in given else given


class MuscOptions(VlpfOptions):
    """MuSc, with or without ReMP-AD's language branch."""

    square: Literal[True] = True
    language: bool = False
    vlpf: bool = False
    normed_memory: bool = False
    peak_patches: int = Field(1, ge=1)
    others: int = Field(32, ge=1)
    # The sides of the squares that tokens are averaged over.
    neighbourhoods: tuple[int, ...] = Field((1, 3, 5), min_length=1)
    closest_share: Share = 0.3

    @field_validator("neighbourhoods")
    @classmethod
    def _have_a_middle(cls, sides: tuple[int, ...]) -> tuple[int, ...]:
        if any(side < 1 or side % 2 == 0 for side in sides):
            raise ValueError("each side is an odd number from 1 up")
        return sides


class CcbOptions(PaperOptions):
    """CCB/TSC."""

    PUBLISHED = PaperOptions.PUBLISHED | PROMPTAD_TRAINING | {"prompt_interval": 1, "centred_text": False}

    depths: tuple[Depth, ...] = Field((3 / 12, 8 / 12), min_length=1)
    vv_attention: bool = True
    memory: Literal["nearest", "mean", "ictr"] = "nearest"
    refined_memory: bool = True

    ccb: bool = True
    centroids: int = Field(20, ge=1)
    temperature: PositiveFloat = 0.1
    iterations: int = Field(1, ge=0)
    # How much of its centroid a patch is given.
    ccb_gain: NonNegativeFloat = 0.5

    centred_text: bool = True
    # Centring gives the references this abnormal probability, which is near their memory score.
    usual_probability: float = Field(0.2, gt=0, lt=1)
    # In the map, each patch's own likeness to the prompts has this share, and the whole image's the rest.
    patch_text_weight: Weight = 0

    tsc: bool = True
    # TSC's graph is built on the main backbone's global feature, or on the memory backbone's class token.
    graph: Literal["global", "memory"] = "global"

    projector: bool = True
    global_loss: bool = True
    patch_weight: NonNegativeFloat = 1
    triplet_weight: NonNegativeFloat = 1
    global_weight: NonNegativeFloat = 1
    margin: NonNegativeFloat = 0
    # PromptAD's: each abnormal prompt is a negative of its own, and a loss draws the learned ones to the written.
    each_negative: bool = False
    alignment_weight: NonNegativeFloat = 0
    context_tokens: int = Field(4, ge=1)
    learned_prompts: int = Field(2, ge=1)
    learning_rate: PositiveFloat = 1e-4
    steps: int = Field(100, ge=1)
    prompt_interval: int = Field(10, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _uncentred_text_takes_promptads_scale(cls, given: dict[str, Any]) -> dict[str, Any]:
        # At a scale of 100 a trained probability is near a millionth, and the scores would vanish with it.
        return PROMPTAD_TRAINING | given if given.get("centred_text") is False else given
