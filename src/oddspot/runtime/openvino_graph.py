"""The CPU path: a module converted to OpenVINO once, then run without PyTorch."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from oddspot.runtime.cache import cache_folder
from oddspot.runtime.graph import Arrays, Blueprint
from oddspot.runtime.workers import cores, in_worker

# Importing OpenVINO sends an analytics event unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino as ov

GRAPH_FILE, COMPILED_FILE = "graph.xml", "compiled.blob"
LEAST_COSINE = 0.98


@cache
def core() -> ov.Core:
    return ov.Core()


def has_bf16() -> bool:
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def convert(blueprint: Blueprint) -> ov.Model:
    from oddspot.runtime.tracing import trace

    traced = trace(blueprint)
    shapes = [[-1, -1, -1, 3] if name == "pixels" else [-1] * value.ndim for name, value in traced.inputs.items()]
    model = ov.convert_model(
        traced.module,
        example_input=tuple(traced.inputs.values()),
        input=[ov.PartialShape(shape) for shape in shapes],
        share_weights=False,
    )
    for ports, names in ((model.inputs, traced.inputs), (model.outputs, traced.outputs)):
        for port, name in zip(ports, names, strict=True):
            port.get_tensor().set_names({name})
    return model


def _write(folder: Path, fill: Callable[[Path], object]) -> None:
    # A cache that is read-only or full, or that another process filled first, costs only time.
    with contextlib.suppress(OSError, RuntimeError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch) / "draft").mkdir()
            fill(draft)
            draft.rename(folder)


def _folder(key: str) -> Path:
    processor = [core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return cache_folder(f"{key} {ov.__version__} {processor}")


def _converted(key: str, make: Callable[[], ov.Model]) -> ov.Model:
    if (file := _folder(key) / GRAPH_FILE).exists():
        return core().read_model(file)
    model = make()
    _write(file.parent, lambda draft: ov.save_model(model, draft / GRAPH_FILE, compress_to_fp16=False))
    return model


class OpenVinoGraph:
    """With a `key`, what OpenVINO compiles is cached too, which shortens the start of a new process."""

    def __init__(self, model: ov.Model, precision: str, key: str | None = None) -> None:
        self._model, self._precision, self._key = model, precision, key
        self._inputs = [port.any_name for port in self._model.inputs]
        self._outputs = [port.any_name for port in self._model.outputs]
        self._compiled: dict[int, Any] = {}
        self._idle: dict[int, list[Any]] = {}
        self._lock = threading.Lock()

    def _compile(self, streams: int) -> Any:
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cores(),
            "INFERENCE_PRECISION_HINT": self._precision,
            "ENABLE_CPU_PINNING": False,
        }
        file = _folder(f"{self._key} {settings}") / COMPILED_FILE
        if self._key and file.exists():
            # A processor of the same name may lack an instruction that the file needs.
            with contextlib.suppress(RuntimeError):
                return core().import_model(file.read_bytes(), "CPU", settings)
        compiled = core().compile_model(self._model, "CPU", settings)
        if self._key:
            _write(file.parent, lambda draft: (draft / COMPILED_FILE).write_bytes(compiled.export_model().getbuffer()))
        return compiled

    def _request(self, streams: int) -> Any:
        with self._lock:
            if streams not in self._compiled:
                self._compiled[streams] = self._compile(streams)
            idle = self._idle.setdefault(streams, [])
            return idle.pop() if idle else self._compiled[streams].create_infer_request()

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        # A lone image gets every core. A stream of them goes faster with a core each.
        streams = cores() if in_worker() else 1
        request = self._request(streams)
        # OpenVINO reads these in place, so they must outlive the call.
        inputs = [np.require(arrays[name], requirements=("C", "W")) for name in self._inputs]
        for index, values in enumerate(inputs):
            request.set_input_tensor(index, ov.Tensor(values, shared_memory=True))
        request.infer(share_outputs=True)
        results = {name: request.get_output_tensor(i).data.copy() for i, name in enumerate(self._outputs)}
        self._idle[streams].append(request)
        return results


def _int8_if_faithful(blueprint: Blueprint, precision: str) -> ov.Model:
    """Some backbones have ranges that int8 cannot hold. Those keep floats."""
    from oddspot.runtime.quantise import faithfulness, pays_here, quantised

    if not pays_here():
        return convert(blueprint)
    model = convert(Blueprint(quantised(blueprint.module), blueprint.example))
    return model if faithfulness(OpenVinoGraph(model, precision), blueprint) > LEAST_COSINE else convert(blueprint)


def load_encoder(key: str, blueprint: Callable[[], Blueprint], *, int8: bool | None) -> OpenVinoGraph:
    precision = "bf16" if has_bf16() else "f32"
    int8 = not has_bf16() if int8 is None else int8
    make = (lambda: _int8_if_faithful(blueprint(), precision)) if int8 else (lambda: convert(blueprint()))
    key = f"{key} {int8} {precision}"
    return OpenVinoGraph(_converted(key, make), precision, key)


def load_scorer(key: str, blueprint: Callable[[], Blueprint]) -> OpenVinoGraph:
    return OpenVinoGraph(_converted(key, lambda: convert(blueprint())), "f32", key)
