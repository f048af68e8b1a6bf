"""Small random models of each architecture, made and saved by the libraries that publish them."""

import importlib.util
import json
import string
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock, patch

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

LETTERS = ["?", *string.ascii_lowercase, "<start>", "<end>"]
START, END, LENGTH = len(LETTERS) - 2, len(LETTERS) - 1, 64
TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2}
TEXT = TOWER | {"vocab_size": len(LETTERS), "max_position_embeddings": LENGTH}
TEXT |= {"bos_token_id": START, "eos_token_id": END, "pad_token_id": END}


def _save_tokenizer(folder, template):
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(LETTERS)}, [], unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = [("<start>", START), ("<end>", END)]
    tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=marks)
    tokenizer.save(str(folder / "tokenizer.json"))


def _open_clip_class():
    """The model alone. The package's other modules, and one import of this one, need torchvision."""
    package = types.ModuleType("open_clip")
    package.__path__ = [str(Path(importlib.util.find_spec("open_clip").origin).parent)]
    absent = {name: MagicMock() for name in ("torchvision", "torchvision.ops", "torchvision.ops.misc")}
    with patch.dict(sys.modules, absent | {"open_clip": package, "timm": None, "transformers": None}):
        return importlib.import_module("open_clip.model").CLIP


def _open_clip(folder):
    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 64, "layers": 4, "width": 32, "head_width": 16, "patch_size": 16},
        "text_cfg": {"context_length": LENGTH, "vocab_size": len(LETTERS), "width": 32, "heads": 2, "layers": 2},
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return _open_clip_class()(**config)


def _from_transformers(family):
    small, clip_sized = (TOWER | {"image_size": 64, "patch_size": 16}, TOWER | {"image_size": 56, "patch_size": 14})
    if family == "dinov2":
        return transformers.Dinov2Model(transformers.Dinov2Config(**clip_sized))
    if family == "dinov2_with_registers":
        return transformers.Dinov2WithRegistersModel(transformers.Dinov2WithRegistersConfig(**clip_sized))
    if family == "vit":
        return transformers.ViTModel(transformers.ViTConfig(**small))
    if family == "clip":
        config = transformers.CLIPConfig(text_config=TEXT, vision_config=clip_sized, projection_dim=24)
        return transformers.CLIPModel(config)
    return transformers.SiglipModel(transformers.SiglipConfig(text_config=TEXT, vision_config=small))


def make(family, folder):
    torch.manual_seed(0)
    model = (_open_clip(folder) if family == "open_clip" else _from_transformers(family)).eval()
    with torch.no_grad():
        # Fresh norms are all ones and fresh biases all zeros, which would hide a mix-up among them.
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    if family == "open_clip":
        save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    else:
        model.save_pretrained(folder)
    _save_tokenizer(folder, "$A <end>" if family == "siglip" else "<start> $A <end>")
    return model.requires_grad_(False)
