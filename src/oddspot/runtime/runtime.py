"""Chooses the engine for a device, and keeps each graph once for the whole process."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oddspot.errors import UsageError
from oddspot.runtime.devices import DEVICES, choose_device
from oddspot.runtime.forks import note_engine_start, refuse_after_fork, refusing_forks
from oddspot.runtime.graph import Blueprint, Graph
from oddspot.runtime.memo import Memo
from oddspot.runtime.workers import Item, Outcome, beside, cores, in_worker, map_in_order

if TYPE_CHECKING:
    from torch import nn

GPU_WORKERS = 32

Loaded = TypeVar("Loaded")

_graphs: dict[str, Any] = {}
_loading = threading.RLock()


def _once(key: str, load: Callable[[], Loaded]) -> Loaded:
    note_engine_start()
    if key not in _graphs:
        with _loading:
            if key not in _graphs:
                _graphs[key] = load()
    return _graphs[key]


def _in_int8(asked: bool | None) -> bool:
    from oddspot.runtime.openvino_core import has_bf16

    return not has_bf16() if asked is None else asked


class Runtime:
    """Turns PyTorch modules into functions on arrays that run fast on one device.

    A graph is made once for each `key`, and on a CPU is kept between runs. So the key must hold every value that
    shapes the module, such as its weights' digest and its options. The runtime notices changes to code by itself.

    Parameters
    ----------
    device : str
        `cpu` is OpenVINO. `cuda`, `cuda:N`, `mps` and `torch-cpu`, the plain float32 reference, are PyTorch.
        `auto` is the first GPU that works, or else `cpu`.
    memo : Memo, optional
        Remembers the encoders' answers.
    """

    def __init__(self, device: str = "auto", memo: Memo | None = None) -> None:
        if not re.fullmatch(DEVICES, device):
            raise UsageError(f"the device is auto, cpu, cuda, cuda:N, mps or torch-cpu, not {device!r}")
        cores()  # A wrong ODDSPOT_THREADS is reported before any work starts.
        self._asked, self._memo = device, memo

    @property
    def device(self) -> str:
        """The device in use, which is never `auto`."""
        return choose_device(self._asked)

    @property
    def torch_device(self) -> str:
        """Where a caller may run PyTorch itself, from any thread. That rules out MPS, which bears only one."""
        return self.device if self.device.startswith("cuda") else "cpu"

    def encoder(self, key: str, build: "Callable[[], nn.Module]", *, int8: bool | None) -> Graph:
        """A graph from `pixels` to features, in the narrowest number type that this hardware runs fast.

        `build` is called only if the graph is not cached. With `int8` None, int8 is for CPUs that lack bf16.
        """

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

            precision = "bf16" if has_bf16() else "f32"
            return partial(OpenVinoGraph(f"encoder {key}", blueprint, precision, int8=_in_int8(int8)).run, blueprint)

        graph = _once(f"encoder {self.device} {int8} {key}", on_openvino if self.device == "cpu" else on_pytorch)
        return refusing_forks(self._memo.wrap(graph) if self._memo else graph)

    def scorer(self, key: str, blueprint: Callable[[], Blueprint], *, int8: bool | None = False) -> Graph:
        """A graph in float32: distances are small differences between numbers near 1.

        `int8` is as for an encoder, and touches only the module's `CodeProduct`s.
        """
        name = f"scorer {self.device} {int8} {key}"
        if self.device == "cpu":
            from oddspot.runtime.openvino_graph import OpenVinoGraph

            graph = _once(name, lambda: OpenVinoGraph(f"scorer {key}", blueprint, "f32", int8=_in_int8(int8)))
            return refusing_forks(partial(graph.run, blueprint))
        from oddspot.runtime.torch_graph import TorchGraph

        return refusing_forks(_once(name, lambda: TorchGraph(blueprint(), self.device.removeprefix("torch-"))))

    @property
    def workers(self) -> int:
        """How many items to work on at once."""
        # One more than the cores, so that none idles while a thread waits for the interpreter.
        return {"cpu": cores() + 1, "torch-cpu": 1}.get(self.device, GPU_WORKERS)

    def beside(self, work: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """Gives a function for the work's outcome. If this thread has several cores, it goes on meanwhile."""
        refuse_after_fork()
        if self.device == "cpu" and cores() > 1 and not in_worker():
            return beside(work)
        outcome = work()
        return lambda: outcome

    def map(
        self,
        work: Callable[[Item], Outcome],
        items: Iterable[Item],
        alone: Callable[[Item], bool] = lambda _: False,
        *,
        live: bool | None = None,
    ) -> Iterator[Outcome]:
        """`map_in_order` with this device's workers. A generator is not read ahead unless `live` is False."""
        refuse_after_fork()
        return map_in_order(work, items, self.workers, alone, live=live)
