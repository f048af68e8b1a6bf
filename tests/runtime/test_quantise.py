import numpy as np
import pytest
import torch
from torch import nn

from oddspot.runtime import Blueprint, Runtime, conversion
from oddspot.runtime.code_product import CodeProduct, with_int8_products
from oddspot.runtime.quantise import Int8Linear, faithfulness, quantised
from oddspot.runtime.torch_graph import TorchGraph


class Encoder(nn.Module):
    """No backbone: it takes part by offering layers."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.block = nn.Linear(3, 16), nn.Sequential(nn.Linear(16, 16), nn.GELU())

    def int8_layers(self):
        return [self.block[0]]

    def forward(self, inputs):
        tokens = self.block(self.first(inputs["pixels"][:, ::16, ::16].flatten(1, 2) / 255))
        return {"tokens": tokens, "bright": (tokens[..., 0] > tokens[..., 1]).float()}


def blueprint():
    return Blueprint(Encoder(), {"pixels": np.zeros((1, 32, 48, 3), np.float32)})


@torch.no_grad()
def test_an_int8_layer_stays_close_even_with_one_channel_far_larger_than_the_rest():
    torch.manual_seed(0)
    layer, values = nn.Linear(64, 32), torch.randn(500, 64)
    values[:, 0] *= 100
    layer.weight[:, 0] /= 100
    rounded = Int8Linear(layer, values.amin(dim=0), values.mean(dim=0), values.amax(dim=0))
    assert rounded.codes.dtype == torch.int8
    # One scale for all channels would round the small ones to steps of more than twice their deviation.
    assert 0 < (rounded(values) - layer(values)).norm() / layer(values).norm() < 0.05


def test_only_the_layers_offered_are_rounded_and_in_a_copy():
    rounded = quantised(encoder := Encoder())
    kinds = [type(layer) for layer in (rounded.first, rounded.block[0], encoder.block[0])]
    assert kinds == [nn.Linear, Int8Linear, nn.Linear]


@pytest.mark.parametrize(("spoiled", "expected"), [(None, 1), ("bright", 1), ("tokens", -1)])
def test_faithfulness_is_that_of_the_worst_output_other_than_a_decision(spoiled, expected):
    exact = TorchGraph(blueprint(), "cpu")

    def graph(arrays):
        return {name: -values if name == spoiled else values for name, values in exact(arrays).items()}

    assert faithfulness(graph, blueprint()) == pytest.approx(expected)


@pytest.mark.parametrize(("pays", "least", "in_int8"), [(True, 0.98, True), (True, 1.1, False), (False, 0.98, False)])
def test_a_graph_is_int8_only_where_that_is_fast_and_faithful(monkeypatch, pays, least, in_int8):
    monkeypatch.setattr(conversion, "pays_here", lambda: pays)
    monkeypatch.setattr(conversion, "LEAST_COSINE", least)
    steps = {step.get_type_name() for step in conversion.convert_to_int8(blueprint(), "f32").get_ops()}
    assert ("FakeQuantize" in steps) == in_int8


class Search(nn.Module):
    def __init__(self):
        super().__init__()
        self.product = CodeProduct()

    def forward(self, inputs):
        return {"products": self.product(inputs["codes"], inputs["vectors"])}


def test_a_search_in_int8_keeps_cosines_to_three_places_even_where_every_byte_is_at_its_limit():
    random = np.random.default_rng(0)
    vectors = np.concatenate([random.normal(size=(20, 384)), np.ones((1, 384))]).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    codes = (127 * vectors / np.abs(vectors).max(axis=1, keepdims=True)).round().astype(np.int8)
    inputs, lengths = {"codes": codes[None], "vectors": vectors}, np.linalg.norm(codes, axis=1, keepdims=True)
    on_this_cpu = Runtime("cpu").scorer("search", lambda: Blueprint(Search(), inputs), int8=True)
    for graph in (on_this_cpu, TorchGraph(Blueprint(with_int8_products(Search()), inputs), "cpu")):
        assert graph(inputs)["products"][0] / lengths == pytest.approx(codes @ vectors.T / lengths, abs=2e-3)
