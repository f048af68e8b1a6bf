"""GPUs, by stand-ins."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from oddspot import OddspotError, UsageError
from oddspot.runtime import Blueprint, Runtime, devices, torch_graph
from oddspot.runtime.torch_graph import Batching


@pytest.fixture
def cards(monkeypatch):
    """Installs GPUs, by name, that work or that have no kernels in this build."""
    ones = torch.ones

    def install(works):
        def ones_on(*size, device, **_):
            if not works[device]:
                raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging")
            return ones(*size)

        monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
        monkeypatch.setattr(torch_graph, "gpus", lambda: list(works))
        monkeypatch.setattr(torch, "ones", ones_on)

    devices.choose_device.cache_clear()
    yield install
    devices.choose_device.cache_clear()


@pytest.mark.parametrize(
    ("works", "chosen", "warnings"),
    [
        ({}, "cpu", 0),
        ({"cuda": True, "cuda:0": True}, "cuda", 0),
        ({"cuda": False, "cuda:0": False}, "cpu", 1),
        ({"cuda": False, "cuda:0": False, "cuda:1": True}, "cuda:1", 1),
        ({"mps": False}, "cpu", 1),
    ],
)
def test_auto_takes_the_first_gpu_that_runs_a_kernel_or_else_the_cpu(cards, caplog, works, chosen, warnings):
    cards(works)
    assert Runtime().device == Runtime().device == chosen
    assert caplog.text.count("no kernel image") == warnings


def test_a_gpu_that_was_named_and_cannot_run_is_an_error(cards):
    cards({"cuda": False})
    with pytest.raises(UsageError, match=r"cannot run on cuda \(CUDA error: no kernel image is available\)"):
        _ = Runtime("cuda").device


@pytest.mark.filterwarnings("ignore:.*autocast")
def test_mps_is_touched_from_one_thread(cards, monkeypatch):
    touched = {"move": set(), "copy": set(), "run": set(), "free": set()}

    def touch(kind):
        touched[kind].add(threading.get_ident())

    class Doubling(nn.Module):
        def to(self, device):
            assert device == "mps"
            return touch("move") or self

        def forward(self, inputs):
            return touch("run") or {"doubled": 2 * inputs["pixels"]}

    def tensors(arrays, _device):
        touch("copy")
        weakref.finalize(tensor := torch.tensor(arrays[""]), touch, "free")
        return {"": tensor}

    cards({"mps": True})
    monkeypatch.setattr(torch_graph, "tensors", tensors)
    runtime = Runtime()

    def encode_and_score(number):
        encoded = runtime.encoder("doubling", Doubling, int8=None)({"pixels": np.full((1, 1), number)})
        return runtime.scorer("doubling", lambda: Blueprint(Doubling(), {}))({"pixels": encoded["doubled"]})

    assert [one["doubled"].item() for one in runtime.map(encode_and_score, range(40))] == list(range(0, 160, 4))
    encode_and_score(0)
    assert len(touched["run"]) == 1
    assert all(threads == touched["run"] for threads in touched.values())
    assert runtime.torch_device == "cpu"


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
