"""The CPU path: a module converted to OpenVINO once, then run without PyTorch."""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oddspot.runtime import cache
from oddspot.runtime.graph import Arrays, Blueprint
from oddspot.runtime.openvino_core import core, ov, platform_name
from oddspot.runtime.workers import cores, in_worker

CONVERTED, CONVERTED_PARTS = "converted", ("graph.xml", "graph.bin")
# OpenVINO prepares kernels for each shape of input, at some megabytes a shape, and by default keeps 5,000 of each kind.
KERNELS_KEPT = 32


class OpenVinoGraph:
    """A module's graph, converted and compiled only if the cache does not hold it whole.

    Each call brings the blueprint, in case the cache has been damaged since. It is not kept, because
    its example can hold a whole bank.
    """

    def __init__(self, key: str, blueprint: Callable[[], Blueprint], precision: str, *, int8: bool = False) -> None:
        self._key, self._precision, self._int8 = f"{key} {precision} {int8} {platform_name()}", precision, int8
        self._compiled: dict[int, Any] = {}
        self._idle: dict[int, list[Any]] = {}
        self._inputs: list[str] = []
        self._outputs: list[str] = []
        self._lock = threading.Lock()
        # The converted graph stays in memory only where the cache cannot take it.
        self._unsaved: list[bytes] | None = None
        self._entry = cache.CacheEntry.find(self._key)
        if self._entry is None:
            self._convert(blueprint)

    def _convert(self, blueprint: Callable[[], Blueprint]) -> list[bytes]:
        from oddspot.runtime.conversion import convert, convert_to_int8, serialised
        from oddspot.runtime.traced_source import watching

        with watching(cache.PACKAGE) as source:
            parts = serialised(convert_to_int8(blueprint(), self._precision) if self._int8 else convert(blueprint()))
        self._entry = cache.CacheEntry.create(self._key, source)
        if not (self._entry and self._entry.write(CONVERTED, dict(zip(CONVERTED_PARTS, parts, strict=True)))):
            self._unsaved = parts
        return parts

    def _read(self, name: str, parts: tuple[str, ...]) -> list[bytes] | None:
        return self._entry.read(name, parts) if self._entry else None

    def _compile(self, streams: int, blueprint: Callable[[], Blueprint]) -> Any:
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cores(),
            "INFERENCE_PRECISION_HINT": self._precision,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT,
        }
        if found := self._read(str(settings), ("compiled", "names")):
            self._inputs, self._outputs = json.loads(found[1])
            # A processor of the same name may lack an instruction that the file needs.
            with contextlib.suppress(RuntimeError):
                return core().import_model(found[0], "CPU", settings)
        # Compiled from its saved form even when just converted. A graph that has not been saved runs some steps
        # in another precision, so scores would depend on which process, with how many threads, came first.
        graph, weights = self._unsaved or self._read(CONVERTED, CONVERTED_PARTS) or self._convert(blueprint)
        model = core().read_model(graph, weights)
        # Compiling can give a port further names, those of the steps that are fused into it.
        self._inputs, self._outputs = ([port.any_name for port in ports] for ports in (model.inputs, model.outputs))
        compiled = core().compile_model(model, "CPU", settings)
        if self._entry:
            names = json.dumps([self._inputs, self._outputs]).encode()
            self._entry.write(str(settings), {"compiled": compiled.export_model().getvalue(), "names": names})
        return compiled

    def _request(self, streams: int, blueprint: Callable[[], Blueprint]) -> Any:
        with self._lock:
            if streams not in self._compiled:
                self._compiled[streams] = self._compile(streams, blueprint)
            idle = self._idle.setdefault(streams, [])
            return idle.pop() if idle else self._compiled[streams].create_infer_request()

    def run(self, blueprint: Callable[[], Blueprint], arrays: Mapping[str, np.ndarray]) -> Arrays:
        """The graph's outputs for these inputs. Safe to call from many threads."""
        # A lone image gets every core. A stream of them goes faster with a core each.
        streams = cores() if in_worker() else 1
        request = self._request(streams, blueprint)
        # OpenVINO reads these in place, so they must outlive the call.
        inputs = [np.require(arrays[name], requirements=("C", "W")) for name in self._inputs]
        for index, values in enumerate(inputs):
            request.set_input_tensor(index, ov.Tensor(values, shared_memory=True))
        request.infer(share_outputs=True)
        results = {name: request.get_output_tensor(i).data.copy() for i, name in enumerate(self._outputs)}
        self._idle[streams].append(request)
        return results
