"""Chooses the engine for a device, and keeps each graph once for the whole process."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oddspot.errors import UsageError
from oddspot.runtime.graph import Blueprint, Graph
from oddspot.runtime.memo import Memo
from oddspot.runtime.workers import Item, Outcome, cores, map_in_order

if TYPE_CHECKING:
    from torch import nn

DEVICES = r"auto|cpu|torch-cpu|mps|cuda(:\d+)?"
GPU_WORKERS = 32

Loaded = TypeVar("Loaded")

_graphs: dict[str, Any] = {}
_loading = threading.RLock()


def _once(key: str, load: Callable[[], Loaded]) -> Loaded:
    if key not in _graphs:
        with _loading:
            if key not in _graphs:
                _graphs[key] = load()
    return _graphs[key]


def _may_have_gpu() -> bool:
    """Rules a GPU out without the seconds that importing PyTorch takes."""
    import platform
    from ctypes import CDLL

    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    try:
        CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return False
    return not version("torch").endswith("+cpu")


class Runtime:
    """`cpu` is OpenVINO. `cuda`, `mps` and `torch-cpu`, the plain float32 reference, are PyTorch."""

    def __init__(self, device: str = "auto", memo: Memo | None = None) -> None:
        if not re.fullmatch(DEVICES, device):
            raise UsageError(f"the device is auto, cpu, cuda, cuda:N, mps or torch-cpu, not {device!r}")
        self._asked, self._memo = device, memo

    @cached_property
    def device(self) -> str:
        if self._asked.endswith("cpu") or (self._asked == "auto" and not _may_have_gpu()):
            return self._asked.replace("auto", "cpu")
        from oddspot.runtime.torch_graph import gpus

        if self._asked == "auto":
            return next(iter(gpus()), "cpu")
        if self._asked not in gpus():
            raise UsageError(f"PyTorch finds no device {self._asked} here")
        return self._asked

    @property
    def torch_device(self) -> str:
        return "cpu" if self.device.endswith("cpu") else self.device

    def encoder(self, key: str, build: "Callable[[], nn.Module]", *, int8: bool | None) -> Graph:
        """In the narrowest number type that this hardware runs fast."""

        def blueprint() -> Blueprint:
            # The sides are multiples of every patch size in use, and differ so that a trace cannot confuse them.
            return Blueprint(build(), {"pixels": np.zeros((1, 112, 224, 3), np.float32)})

        def on_pytorch() -> Graph:
            from oddspot.runtime.torch_graph import Batching, TorchGraph

            if self.device == "torch-cpu":
                return TorchGraph(blueprint(), "cpu")
            return Batching(TorchGraph(blueprint(), self.device, half=True))

        def on_openvino() -> Graph:
            from oddspot.runtime.openvino_core import has_bf16
            from oddspot.runtime.openvino_graph import OpenVinoGraph

            precision, in_int8 = "bf16" if has_bf16() else "f32", not has_bf16() if int8 is None else int8
            return partial(OpenVinoGraph(f"encoder {key}", blueprint, precision, int8=in_int8).run, blueprint)

        graph = _once(f"encoder {self.device} {int8} {key}", on_openvino if self.device == "cpu" else on_pytorch)
        return self._memo.wrap(graph) if self._memo else graph

    def scorer(self, key: str, blueprint: Callable[[], Blueprint]) -> Graph:
        """Always in float32: distances are small differences between numbers near 1."""
        name = f"scorer {self.device} {key}"
        if self.device == "cpu":
            from oddspot.runtime.openvino_graph import OpenVinoGraph

            return partial(_once(name, lambda: OpenVinoGraph(f"scorer {key}", blueprint, "f32")).run, blueprint)
        from oddspot.runtime.torch_graph import TorchGraph

        return _once(name, lambda: TorchGraph(blueprint(), self.torch_device))

    @property
    def workers(self) -> int:
        # One more than the cores, so that none idles while a thread waits for the interpreter.
        return {"cpu": cores() + 1, "torch-cpu": 1}.get(self.device, GPU_WORKERS)

    def map(
        self, work: Callable[[Item], Outcome], items: Iterable[Item], alone: Callable[[Item], bool] = lambda _: False
    ) -> Iterator[Outcome]:
        return map_in_order(work, items, self.workers, alone)
