import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers.parts import part

from oddspot import Detector, OddspotError
from oddspot.runtime.torch_graph import Batching
from oddspot.runtime.workers import map_in_order

QUERIES = [part(4), part(6, "crack"), part(7, "stain")[:, 100:400]]


@pytest.mark.parametrize("device", ["torch-cpu", "cuda", "mps"])
def test_pytorch_gives_the_tuned_paths_verdicts_and_its_scores_within_five_percent(fitted, model_path, device):
    if not {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}.get(device, True):
        pytest.skip(f"there is no {device} device")
    for ours, tuned in zip(
        *(one.predict_many(QUERIES) for one in (Detector.load(model_path, device=device), fitted)), strict=True
    ):
        assert ours.score == pytest.approx(tuned.score, rel=0.05)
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


def test_work_comes_back_in_order_and_few_items_are_held():
    taken = []
    results = map_in_order(
        lambda n: time.sleep(0.01 * (n % 3 == 0)) or n, (taken.append(n) or n for n in range(50)), 3, live=False
    )
    assert next(results) == 0
    assert len(taken) <= 8
    assert list(results) == list(range(1, 50))


def batching_with_room_for(most, sizes, gate):
    def encoder(arrays):
        gate.wait()
        if len(arrays["pixels"]) > most:
            raise torch.OutOfMemoryError
        sizes.append(len(arrays["pixels"]))
        return {"doubled": 2 * arrays["pixels"]}

    return Batching(encoder)


def test_gpu_requests_are_batched_by_shape_and_the_batch_shrinks_when_memory_runs_out():
    sizes, gate = [], threading.Event()
    batching = batching_with_room_for(3, sizes, gate)
    inputs = [np.full((1, 2 + n % 2), n) for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        futures = [pool.submit(batching, {"pixels": pixels}) for pixels in inputs]
        while len(batching._waiting) < 20:
            time.sleep(0.01)
        gate.set()
    assert [future.result()["doubled"].tolist() for future in futures] == [(2 * one).tolist() for one in inputs]
    assert 1 < max(sizes) <= 3
    with pytest.raises(OddspotError, match="too little free memory"):
        batching_with_room_for(0, [], gate)({"pixels": inputs[0]})
