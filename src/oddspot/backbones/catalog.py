"""What a backbone is, as data: its name, exact weights and architecture. Imports no PyTorch."""

from typing import Any, Literal

from pydantic import BaseModel

Family = Literal["dinov2", "dinov2_with_registers", "vit", "clip", "open_clip", "siglip", "resnet"]
Colour = tuple[float, float, float]

DINOV2_SMALL = "facebook/dinov2-small"
SIGLIP_BASE = "google/siglip-base-patch16-224"

IMAGENET = {"mean": (0.485, 0.456, 0.406), "spread": (0.229, 0.224, 0.225)}
CLIP = {"mean": (0.48145466, 0.4578275, 0.40821073), "spread": (0.26862954, 0.26130258, 0.27577711)}
HALVES = {"mean": (0.5, 0.5, 0.5), "spread": (0.5, 0.5, 0.5)}

# Listed models are fetched at the revision that was measured. Others come from their main branch.
REVISIONS = {
    DINOV2_SMALL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    SIGLIP_BASE: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "google/vit-base-patch16-224": "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
# The default models' weights, so that an offline copy is known under any name.
DIGESTS = {
    DINOV2_SMALL: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    SIGLIP_BASE: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
}


class Tower(BaseModel, frozen=True):
    """A stack of transformer blocks."""

    depth: int = 12
    width: int = 768
    hidden: int = 3072
    heads: int = 12
    activation: Literal["gelu", "gelu_pytorch_tanh", "quick_gelu"] = "gelu"
    epsilon: float = 1e-6


class Architecture(Tower, frozen=True):
    """A backbone's image side, and its text side if it has one. Model files store it, so fields keep their meaning."""

    family: Family
    mean: Colour
    spread: Colour
    size: int = 224
    patch: int = 16
    # Class and register tokens.
    prefix: int = 1
    first_norm: bool = False
    text: Tower | None = None

    def block_at(self, fraction: float) -> int:
        """The papers name blocks of their own backbones; others take the same fraction of depth."""
        return max(1, round(fraction * self.depth))


class Backbone(BaseModel, frozen=True):
    """All that a model file records of its backbone. The digest is the SHA-256 of the weights file."""

    name: str
    revision: str | None
    digest: str
    shape: Architecture


TOWER_KEYS = {
    "num_hidden_layers": "depth",
    "hidden_size": "width",
    "intermediate_size": "hidden",
    "num_attention_heads": "heads",
    "hidden_act": "activation",
    "layer_norm_eps": "epsilon",
    "image_size": "size",
    "patch_size": "patch",
}


def _tower(config: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A hub config leaves out the values that its library assumes."""
    return defaults | {ours: config[theirs] for theirs, ours in TOWER_KEYS.items() if theirs in config}


def _dinov2(config: dict[str, Any]) -> dict[str, Any]:
    if config.get("use_swiglu_ffn"):
        raise ValueError("DINOv2 with SwiGLU layers is not supported")
    hidden = int(config["hidden_size"] * config.get("mlp_ratio", 4))
    return _tower(config, IMAGENET) | {"family": "dinov2", "hidden": hidden}


def _dinov2_with_registers(config: dict[str, Any]) -> dict[str, Any]:
    return _dinov2(config) | {"family": "dinov2_with_registers", "prefix": 1 + config.get("num_register_tokens", 4)}


def _vit(config: dict[str, Any]) -> dict[str, Any]:
    return _tower(config, HALVES | {"family": "vit", "epsilon": 1e-12})


def _clip(config: dict[str, Any]) -> dict[str, Any]:
    both = {"activation": "quick_gelu", "epsilon": 1e-5}
    text = _tower(config["text_config"], both | {"width": 512, "hidden": 2048, "heads": 8})
    ours = {"family": "clip", "patch": 32, "first_norm": True, "text": text}
    return _tower(config["vision_config"], CLIP | both | ours)


def _siglip(config: dict[str, Any]) -> dict[str, Any]:
    both = {"activation": "gelu_pytorch_tanh"}
    ours = {"family": "siglip", "prefix": 0, "text": _tower(config["text_config"], both)}
    return _tower(config["vision_config"], HALVES | both | ours)


def _open_clip(config: dict[str, Any]) -> dict[str, Any]:
    model = config["model_cfg"]

    def tower(part: dict[str, Any], heads: int) -> dict[str, Any]:
        return {
            "depth": part["layers"],
            "width": part["width"],
            "hidden": int(part["width"] * part.get("mlp_ratio", 4)),
            "heads": heads,
            "activation": "quick_gelu" if model.get("quick_gelu") else "gelu",
            "epsilon": 1e-5,
        }

    vision, text = model["vision_cfg"], model["text_cfg"]
    return tower(vision, vision["width"] // vision.get("head_width", 64)) | {
        **CLIP,
        "family": "open_clip",
        "size": vision["image_size"],
        "patch": vision["patch_size"],
        "first_norm": True,
        "text": tower(text, text.get("heads", 8)),
    }


def _resnet(_: dict[str, Any]) -> dict[str, Any]:
    return IMAGENET | {"family": "resnet", "depth": 4, "prefix": 0}


READERS = {
    "dinov2": _dinov2,
    "dinov2_with_registers": _dinov2_with_registers,
    "vit": _vit,
    "clip": _clip,
    "siglip": _siglip,
    "open_clip": _open_clip,
    "resnet50": _resnet,
}


def architecture_of(config: dict[str, Any]) -> Architecture:
    """From the config of a Transformers, OpenCLIP or timm model."""
    kind = "open_clip" if "model_cfg" in config else config.get("model_type") or config.get("architecture")
    if kind not in READERS:
        raise ValueError(f"its type is {kind!r}, and oddspot runs {', '.join(READERS)}")
    return Architecture.model_validate(READERS[kind](config))
