"""From a PyTorch module to an OpenVINO graph. Needed only when the graph is not cached."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from oddspot.runtime.code_product import with_int8_products
from oddspot.runtime.graph import Arrays, Blueprint
from oddspot.runtime.openvino_core import core, ov
from oddspot.runtime.quantise import faithfulness, pays_here, quantised
from oddspot.runtime.tracing import trace

LEAST_COSINE = 0.98


def convert(blueprint: Blueprint) -> ov.Model:
    """The blueprint's graph, with its inputs and outputs named, for inputs of any size."""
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


def convert_to_int8(blueprint: Blueprint, precision: str) -> ov.Model:
    """As `convert`, in int8 where that is faster. A backbone with ranges that int8 cannot hold keeps floats."""
    if not pays_here():
        return convert(blueprint)
    if "pixels" not in blueprint.example:
        return convert(Blueprint(with_int8_products(blueprint.module), blueprint.example))
    model = convert(Blueprint(quantised(blueprint.module), blueprint.example))
    compiled = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": precision})

    def run(arrays: Mapping[str, np.ndarray]) -> Arrays:
        outputs = compiled([arrays[port.any_name] for port in model.inputs])
        return {port.any_name: outputs[index] for index, port in enumerate(model.outputs)}

    return model if faithfulness(run, blueprint) > LEAST_COSINE else convert(blueprint)


def serialised(model: ov.Model) -> list[bytes]:
    """The graph's XML and its weights."""
    with tempfile.TemporaryDirectory() as scratch:
        ov.save_model(model, Path(scratch, "graph.xml"), compress_to_fp16=False)
        return [Path(scratch, name).read_bytes() for name in ("graph.xml", "graph.bin")]
