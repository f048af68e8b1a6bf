"""Published checkpoints, under each library's own names, to oddspot's modules."""

from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from oddspot.backbones.catalog import Architecture, Backbone
from oddspot.backbones.heads import PoolingHead, ProjectionHead
from oddspot.backbones.resnet import ResNet
from oddspot.backbones.text import TextTransformer, read_tokenizer
from oddspot.backbones.vit import VisionTransformer
from oddspot.backbones.weights import tokenizer_file, weights_file
from oddspot.errors import WeightsError

Vision = VisionTransformer | ResNet
Module = TypeVar("Module", bound=nn.Module)
BLOCK_PARTS = ("norm1", "qkv", "out", "norm2", "expand", "contract")


@dataclass(frozen=True)
class Names:
    """Name stems in a checkpoint. `block` follows BLOCK_PARTS; a `*` stands for each of `thirds`."""

    blocks: str
    block: tuple[str, ...]
    thirds: tuple[str, ...]
    patches: str
    positions: str
    norm: str
    class_token: str = ""
    registers: str = ""
    first_norm: str = ""
    text_blocks: str = ""
    # Token table, positions, last norm and projection.
    text: tuple[str, ...] = ()


QKV, Q_K_V = ("query", "key", "value"), ("q", "k", "v")
ATTENTION = ("attention.attention.*.", "attention.output.dense.")
EMBEDDINGS = ("embeddings.patch_embeddings.projection.", "embeddings.position_embeddings", "layernorm.")
CLIP_BLOCK = ("layer_norm1.", "self_attn.*_proj.", "self_attn.out_proj.", "layer_norm2.", "mlp.fc1.", "mlp.fc2.")
CLIP_VISION = (
    *("vision_model.embeddings.patch_embedding.", "vision_model.embeddings.position_embedding.weight"),
    "vision_model.post_layernorm.",
)
CLIP_TEXT = (
    *("text_model.embeddings.token_embedding.weight", "text_model.embeddings.position_embedding.weight"),
    "text_model.final_layer_norm.",
)
NAMES = {
    "dinov2": Names(
        "encoder.layer",
        ("norm1.", *ATTENTION, "norm2.", "mlp.fc1.", "mlp.fc2."),
        QKV,
        *EMBEDDINGS,
        class_token="embeddings.cls_token",
    ),
    "vit": Names(
        "encoder.layer",
        ("layernorm_before.", *ATTENTION, "layernorm_after.", "intermediate.dense.", "output.dense."),
        QKV,
        *EMBEDDINGS,
        class_token="embeddings.cls_token",
    ),
    "clip": Names(
        "vision_model.encoder.layers",
        CLIP_BLOCK,
        Q_K_V,
        *CLIP_VISION,
        class_token="vision_model.embeddings.class_embedding",
        first_norm="vision_model.pre_layrnorm.",
        text_blocks="text_model.encoder.layers",
        text=(*CLIP_TEXT, "text_projection."),
    ),
    "siglip": Names(
        "vision_model.encoder.layers",
        CLIP_BLOCK,
        Q_K_V,
        *CLIP_VISION,
        text_blocks="text_model.encoder.layers",
        text=(*CLIP_TEXT, "text_model.head."),
    ),
    "open_clip": Names(
        "visual.transformer.resblocks",
        ("ln_1.", "attn.in_proj_", "attn.out_proj.", "ln_2.", "mlp.c_fc.", "mlp.c_proj."),
        ("",),
        *("visual.conv1.", "visual.positional_embedding", "visual.ln_post."),
        class_token="visual.class_embedding",
        first_norm="visual.ln_pre.",
        text_blocks="transformer.resblocks",
        text=("token_embedding.weight", "positional_embedding", "ln_final.", "text_projection"),
    ),
}
NAMES["dinov2_with_registers"] = replace(NAMES["dinov2"], registers="embeddings.register_tokens")


class Checkpoint:
    """A backbone's stored tensors, read by their published names and given out in float32."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.shape = backbone, backbone.shape
        file = weights_file(backbone)
        try:
            stored = torch.load(file, "cpu", weights_only=True) if file.suffix == ".bin" else load_file(file)
        except (SafetensorError, RuntimeError) as error:
            raise WeightsError(f"{file} is damaged: {error}") from error
        # A classifier's checkpoint keeps its backbone under the family's name.
        self.tensors = {name.removeprefix(f"{self.shape.family}."): value for name, value in stored.items()}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise WeightsError(f"the weights of {self.backbone.name} have no {name}")
        return self.tensors[name].float()

    def layer(self, ours: str, stem: str, thirds: tuple[str, ...] = ("",)) -> dict[str, Tensor]:
        """Weight and bias. A layer stored without a bias gets zeros."""
        if stem in self.tensors:  # OpenCLIP keeps a projection as a bare matrix, the other way round.
            weight, biases = self[stem].T, []
        else:
            stems = [stem.replace("*", third) for third in thirds] if "*" in stem else [stem]
            weight = torch.cat([self[name + "weight"] for name in stems])
            biases = [self[name + "bias"] for name in stems if name + "bias" in self.tensors]
        return {f"{ours}.weight": weight, f"{ours}.bias": torch.cat(biases or [torch.zeros(len(weight))])}

    def blocks(self, names: Names, stem: str, depth: int) -> dict[str, Tensor]:
        """The state of `depth` transformer blocks that are stored under `stem`."""
        state: dict[str, Tensor] = {}
        for index in range(depth):
            for ours, theirs in zip(BLOCK_PARTS, names.block, strict=True):
                state |= self.layer(f"blocks.{index}.{ours}", f"{stem}.{index}.{theirs}", names.thirds)
            # DINOv2 scales each branch by channel, which folds into the layer before.
            for number, ours in ((1, "out"), (2, "contract")):
                if (scale := f"{stem}.{index}.layer_scale{number}.lambda1") in self.tensors:
                    name = f"blocks.{index}.{ours}"
                    state[f"{name}.weight"] = state[f"{name}.weight"] * self[scale][:, None]
                    state[f"{name}.bias"] = state[f"{name}.bias"] * self[scale]
        return state

    def fill(self, module: Module, state: dict[str, Tensor]) -> Module:
        """The module with this state, frozen."""
        try:
            module.load_state_dict({name: value.contiguous() for name, value in state.items()}, assign=True)
        except RuntimeError as error:
            raise WeightsError(f"the weights of {self.backbone.name} do not match its config") from error
        return module.eval().requires_grad_(False)


def _vision_state(stored: Checkpoint, shape: Architecture) -> dict[str, Tensor]:
    names = NAMES[shape.family]
    positions = stored[names.positions].reshape(1, -1, shape.width)
    side = shape.size // shape.patch
    state = stored.blocks(names, names.blocks, shape.depth) | stored.layer("patches", names.patches)
    state |= stored.layer("norm", names.norm)
    # The class token has a position, and the registers that follow it have none.
    placed = 1 if names.class_token else 0
    state["positions"] = positions[:, placed:].transpose(1, 2).unflatten(2, (side, side))
    state["prefix"] = positions[:, :placed] + (stored[names.class_token] if placed else 0)
    if names.registers:
        state["prefix"] = torch.cat([state["prefix"], stored[names.registers]], dim=1)
    return state | (stored.layer("first_norm", names.first_norm) if shape.first_norm else {})


def load_vision(backbone: Backbone) -> Vision:
    """The image encoder, frozen and in float32."""
    stored, shape = Checkpoint(backbone), backbone.shape
    if shape.family == "resnet":
        state = {name: value for name, value in stored.tensors.items() if not name.startswith("fc.")}
        return stored.fill(ResNet(shape, state), state)
    with torch.device("meta"):
        model = VisionTransformer(shape)
    return stored.fill(model, _vision_state(stored, shape))


def load_head(backbone: Backbone) -> PoolingHead | ProjectionHead:
    """The part of a vision-language model that takes image tokens to the text space."""
    stored, shape = Checkpoint(backbone), backbone.shape
    if shape.family != "siglip":
        state = stored.layer("project", "visual_projection." if shape.family == "clip" else "visual.proj")
        return stored.fill(ProjectionHead(shape.width, len(state["project.bias"])), state)
    parts = ("attention.in_proj_", "attention.out_proj.", "layernorm.", "mlp.fc1.", "mlp.fc2.")
    state = {"probe": stored["vision_model.head.probe"]}
    for ours, theirs in zip(BLOCK_PARTS[1:], parts, strict=True):
        state |= stored.layer(ours, f"vision_model.head.{theirs}")
    return stored.fill(PoolingHead(shape), state)


def load_text(backbone: Backbone) -> TextTransformer:
    """The text encoder of a vision-language model, frozen and in float32."""
    stored, shape = Checkpoint(backbone), backbone.shape
    if shape.text is None:
        raise WeightsError(f"{backbone.name} has no text encoder")
    names, tokenizer = NAMES[shape.family], read_tokenizer(tokenizer_file(backbone))
    table, positions, norm, project = names.text
    state = stored.blocks(names, names.text_blocks, shape.text.depth)
    state |= stored.layer("norm", norm) | stored.layer("project", project)
    state |= {"table": stored[table], "positions": stored[positions]}
    with torch.device("meta"):
        model = TextTransformer(shape.text, state, tokenizer, causal=shape.family != "siglip")
    return stored.fill(model, state)
