import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers.parts import part, small

from oddspot import Detector
from oddspot.backbones.catalog import DINOV2_SMALL
from oddspot.backbones.checkpoints import load_vision
from oddspot.backbones.weights import resolve
from oddspot.runtime import Blueprint, openvino_graph
from oddspot.runtime.openvino_core import has_bf16

QUERIES = [part(4), part(6, "crack"), part(7, "stain")[:, 100:400]]


@pytest.mark.parametrize("device", ["torch-cpu", "cuda", "mps"])
def test_pytorch_gives_the_tuned_paths_verdicts_and_its_scores_within_two_percent(fitted, model_path, device):
    if not {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}.get(device, True):
        pytest.skip(f"there is no {device} device")
    for ours, tuned in zip(
        *(one.predict_many(QUERIES) for one in (Detector.load(model_path, device=device), fitted)), strict=True
    ):
        assert ours.score == pytest.approx(tuned.score, rel=0.02)
        assert ours.verdict == tuned.verdict


def run_watched(code, **environment):
    """Runs code in a new process, where any use of the network is printed and stopped."""
    watch = """
import sys
def stop(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        print("NETWORK", event, flush=True)
        raise OSError("no network in this test")
sys.addaudithook(stop)
"""
    # OpenVINO keeps quiet when either of these is set, which would hide a fault.
    plain = {name: value for name, value in os.environ.items() if name not in ("CI", "OPENVINO_TELEMETRY_OPTOUT")}
    return subprocess.run([sys.executable, "-c", watch + code], env=plain | environment, capture_output=True, text=True)


def test_with_cached_weights_nothing_uses_the_network_and_scoring_needs_no_pytorch(model_path, parts, tmp_path):
    done = run_watched(f"""
from oddspot import Detector
print(Detector.load({str(model_path)!r}, device="cpu").predict({str(parts / "check/crack.png")!r}).verdict)
Detector(device="cpu").fit({str(parts / "good/0.png")!r})
print("torch" in sys.modules)
""")
    assert done.stdout.split() == ["anomalous", "False"], done.stderr


def test_with_no_weights_one_message_says_what_to_fetch(parts, tmp_path):
    words = ["oddspot", "fit", str(parts / "good"), "-o", str(tmp_path / "m.oddspot")]
    code = f"sys.argv = {words!r}\nfrom oddspot.cli import main\nmain()"
    done = run_watched(code, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "hf download facebook/dinov2-small" in done.stderr


def test_help_loads_no_array_library():
    done = run_watched("import oddspot.cli\nprint({'numpy', 'torch', 'pydantic'} & set(sys.modules))")
    assert done.stdout.strip() == "set()"


def test_a_forked_process_is_refused_at_once_unless_it_was_forked_before_any_work(model_path, parts):
    done = run_watched(f"""
import os, signal
from oddspot import Detector, OddspotError
detector = Detector.load({str(model_path)!r}, device="cpu")
image = {str(parts / "check/crack.png")!r}

def forked(work):
    if not os.fork():
        signal.alarm(60)
        try:
            print(work(), flush=True)
        except OddspotError as error:
            print("refused" if "forked" in str(error) else error, flush=True)
        os._exit(0)
    os.wait()

forked(lambda: detector.predict(image).verdict)
detector.predict(image)
forked(lambda: detector.predict(image).verdict)
forked(lambda: Detector().fit(image))
print(detector.predict(image).verdict)
""")
    assert done.stdout.split() == ["anomalous", "refused", "refused", "anomalous"], done.stderr


def test_features_are_the_same_whatever_the_threads_and_whoever_filled_the_cache(monkeypatch, tmp_path):
    def blueprint():
        class Attention(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = load_vision(resolve(DINOV2_SMALL))

            def forward(self, inputs):
                queries, keys, _ = self.model.blocks[1].split(self.model(inputs["pixels"], [1])[0])
                # OpenVINO gives this product another precision once the graph has been saved.
                shares = (queries[:, :, :1] @ keys.transpose(2, 3) / 8)[:, :, 0, 1:].softmax(dim=2)
                return {"attention": shares.mean(dim=1)}

        return Blueprint(Attention(), {"pixels": np.zeros((1, 112, 224, 3), np.float32)})

    def features(threads, streams_side_by_side):
        """As a new process finds them."""
        monkeypatch.setattr(openvino_graph, "cores", lambda: threads)
        monkeypatch.setattr(openvino_graph, "in_worker", lambda: streams_side_by_side)
        graph = openvino_graph.OpenVinoGraph("attention", blueprint, "bf16" if has_bf16() else "f32")
        return graph.run(blueprint, {"pixels": small(part(6, "crack"), 280)[None].astype(np.float32)})["attention"]

    monkeypatch.setenv("ODDSPOT_CACHE", str(tmp_path))
    first = features(1, False)
    for threads, side_by_side in [(1, False), (2, False), (2, True), (4, False)]:
        np.testing.assert_array_equal(features(threads, side_by_side), first)


def test_memory_stops_growing_over_ever_new_proportions(tmp_path):
    done = run_watched(
        """
import numpy as np, psutil
from oddspot.runtime import Runtime
from torch import nn

class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(3 + 8 * i, 11 + 8 * i) for i in range(4)))

    def forward(self, inputs):
        return {"tokens": self.layers(inputs["pixels"].flatten(1, 2))}

encoder = Runtime("cpu").encoder("layers", Layers, int8=False)
for widths in (range(150, 120, -1), range(120, 20, -1)):
    for width in widths:
        encoder({"pixels": np.zeros((1, 1, width, 3), np.float32)})
    print(psutil.Process().memory_info().rss >> 20)
""",
        ODDSPOT_CACHE=str(tmp_path),
        # The library beneath OpenVINO has a bounded cache of its own, which would take long to fill.
        ONEDNN_PRIMITIVE_CACHE_CAPACITY="0",
    )
    before, after = map(int, done.stdout.split())
    assert after - before < 10
