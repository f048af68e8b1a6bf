"""Our modules against each library's own forward pass."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from helpers.tiny import END, LENGTH, START
from tokenizers import Tokenizer
from torch.nn import functional as F

from oddspot import WeightsError
from oddspot.backbones.checkpoints import load_head, load_text, load_vision
from oddspot.backbones.text import read_tokenizer
from oddspot.backbones.weights import resolve
from oddspot.runtime import Blueprint
from oddspot.runtime.conversion import convert
from oddspot.runtime.openvino_core import core

WORDS = ["a cracked bottle", "ok"]


def pictures(shape, size=None):
    height, width = size or (shape.size, shape.size)
    pixels = 255 * torch.rand(2, height, width, 3, generator=torch.Generator().manual_seed(0))
    return pixels, ((pixels / 255 - torch.tensor(shape.mean)) / torch.tensor(shape.spread)).permute(0, 3, 1, 2)


def close(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("family", ["dinov2", "dinov2_with_registers", "vit", "clip", "siglip"])
@pytest.mark.parametrize("cells", [(4, 4), (3, 7)])
def test_tokens_match_transformers(tiny, family, cells):
    folder, library = tiny(family)
    backbone = resolve(str(folder))
    pixels, standard = pictures(backbone.shape, np.multiply(cells, backbone.shape.patch).tolist())
    stretch = {} if family.startswith("dinov2") else {"interpolate_pos_encoding": True}
    theirs = getattr(library, "vision_model", library)(standard, output_hidden_states=True, **stretch)
    for block, ours in zip((1, 3), load_vision(backbone)(pixels, [1, 3]), strict=True):
        close(ours, theirs.hidden_states[block])


@pytest.mark.parametrize("family", ["clip", "siglip", "open_clip"])
def test_image_and_text_embeddings_match_the_library(tiny, family):
    folder, library = tiny(family)
    backbone = resolve(str(folder))
    vision, text = load_vision(backbone), load_text(backbone)
    pixels, standard = pictures(backbone.shape)
    ids = [text.tokenizer.encode(words).ids for words in WORDS]
    ids = torch.tensor([row + [END] * (LENGTH - len(row)) for row in ids])
    if family == "open_clip":
        theirs = library.encode_image(standard, normalize=True), library.encode_text(ids, normalize=True)
    else:
        answer = library(input_ids=ids, pixel_values=standard)
        theirs = answer.image_embeds, answer.text_embeds
    close(F.normalize(load_head(backbone).image(vision.norm(vision(pixels, [4])[0]))), theirs[0])
    close(text([text.look_up(words) for words in WORDS]), theirs[1])


def test_a_siglip_patch_goes_through_the_head_alone(tiny):
    folder, library = tiny("siglip")
    tokens = torch.randn(1, 5, 32)
    close(load_head(resolve(str(folder))).patches(tokens)[0], library.vision_model.head(tokens[0][:, None]))


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "facebook/dinov2-with-registers-small"])
def test_real_dinov2_matches_transformers(name):
    backbone = resolve(name)
    library = transformers.AutoModel.from_pretrained(backbone.name, revision=backbone.revision)
    pixels, standard = pictures(backbone.shape, (112, 168))
    with torch.no_grad():
        theirs = library(standard, output_hidden_states=True).hidden_states[9]
    close(load_vision(backbone)(pixels, [9])[0], theirs, 1e-3)


def test_a_trace_of_dinov2_with_registers_serves_other_sizes(tiny):
    class Tokens(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = load_vision(resolve(str(tiny("dinov2_with_registers")[0])))

        def forward(self, inputs):
            return {"tokens": self.model.patch_tokens(self.model(inputs["pixels"], [1])[0])}

    module = Tokens()
    converted = convert(Blueprint(module, {"pixels": np.zeros((1, 112, 224, 3), np.float32)}))
    compiled = core().compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    pixels, _ = pictures(module.model.shape, (42, 98))
    tokens = torch.tensor(compiled(pixels.numpy())[0])
    assert tokens.shape[1] == 3 * 7
    close(tokens, module({"pixels": pixels})["tokens"])


def test_a_tokenizer_neither_pads_nor_truncates_whatever_its_file_says(tiny, tmp_path):
    plain = tiny("clip")[0] / "tokenizer.json"
    padding = {"strategy": {"Fixed": 40}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"}
    truncation = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    stored = json.loads(plain.read_bytes()) | {"padding": padding, "truncation": truncation}
    (tmp_path / "tokenizer.json").write_text(json.dumps(stored))
    assert read_tokenizer(tmp_path / "tokenizer.json").encode("abc de").ids == [START, 1, 2, 3, 4, 5, END]


def test_a_tokenizer_is_compiled_where_the_library_asks_for_that(tiny, monkeypatch):
    """A stand-in for tokenizers 1.0, which transformers rules out here. `make wheel` runs the real one."""

    def from_str(stored):
        return SimpleNamespace(compile=lambda: Tokenizer.from_str(stored))

    monkeypatch.setattr("oddspot.backbones.text.Tokenizer", SimpleNamespace(from_str=from_str))
    assert len(load_text(resolve(str(tiny("clip")[0]))).look_up("abc")) == 5


def test_resnet_matches_transformers_under_timm_names(tmp_path):
    from safetensors.torch import save_file

    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32, 48, 64], depths=[2, 1, 2, 1])
    library, state = transformers.ResNetModel(config).eval(), {}
    renames = [("embedder.embedder.convolution", "conv1"), ("embedder.embedder.normalization", "bn1")]
    renames += [(f"encoder.stages.{i}.layers", f"layer{i + 1}") for i in range(4)]
    renames += [(f".layer.{i}.convolution", f".conv{i + 1}") for i in range(3)]
    renames += [(f".layer.{i}.normalization", f".bn{i + 1}") for i in range(3)]
    renames += [("shortcut.convolution", "downsample.0"), ("shortcut.normalization", "downsample.1")]
    for name, value in library.state_dict().items():
        for theirs, timms in renames:
            name = name.replace(theirs, timms)
        state[name] = value
    save_file(state, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet50"}))
    backbone = resolve(str(tmp_path))
    pixels, standard = pictures(backbone.shape, (64, 96))
    with torch.no_grad():
        close(load_vision(backbone).stages(pixels, 4)[4], library(standard).last_hidden_state)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", b'{"model_type": "bert"}', "its type is 'bert'"),
        ("config.json", b"{", "cannot be used as a backbone"),
        ("model.safetensors", b"cut off", "is damaged"),
        ("tokenizer.json", b"{", "tokenizer.json is damaged"),
    ],
)
def test_a_bad_backbone_folder_is_named(tiny, tmp_path, file, content, cause):
    folder = shutil.copytree(tiny("clip")[0], tmp_path / "copy")
    (folder / file).write_bytes(content)
    with pytest.raises(WeightsError, match=cause):
        load_text(resolve(str(folder)))
