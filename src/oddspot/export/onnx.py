"""Writes a model as one ONNX file, or says by name what is in the way."""

import warnings
from pathlib import Path

import numpy as np
import torch

from oddspot.errors import UsageError
from oddspot.export.whole_model import WholeModel
from oddspot.images.transforms.resize import as_bytes, as_rgb
from oddspot.model.model import Model
from oddspot.pipeline.predictor import Predictor
from oddspot.support.files import check_output, replacing

OPSET = 17
MAX_BYTES = 2**31 - 2**24


def _refuse_what_cannot_be_exported(model: Model) -> None:
    obstacles = {
        "tiles (--smallest-defect)": model.settings.smallest_defect is not None,
        "zones (--zones)": model.zones is not None or model.finest_share < 1,
        "tolerated marks (--tolerate)": model.settings.tolerate is not None,
        "a window (--window)": model.settings.window is not None,
        "references that are volumes": any(len(reference.frames) > 1 for reference in model.references),
        "references that are not 8-bit pictures": any(one.frames[0].dtype != np.uint8 for one in model.references),
    }
    if found := [name for name, is_there in obstacles.items() if is_there]:
        raise UsageError(f"a model with {' and '.join(found)} cannot be exported; fit it without")


def export_onnx(predictor: Predictor, path: Path) -> None:
    """docs/deployment.md gives the file's inputs and outputs."""
    try:
        import onnx
    except ImportError as error:
        raise UsageError('export needs the export extra: in a clone, pip install ".[export]"') from error
    model = predictor.model
    _refuse_what_cannot_be_exported(model)
    check_output(path, ".onnx")
    module, ignore = WholeModel(predictor).eval(), model.ignore
    if sum(value.nbytes for value in (*module.parameters(), *module.state.values())) > MAX_BYTES:
        raise UsageError("a model whose weights and bank pass 2 GB cannot be exported as one ONNX file")
    example = as_rgb(as_bytes(model.references[0].frames[0]))
    sides = {} if ignore else {0: "height", 1: "width"}
    with replacing(path) as draft, warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module,
            (torch.zeros(*ignore.mask.shape, 3, dtype=torch.uint8) if ignore else torch.tensor(example),),
            str(draft),
            input_names=["image"],
            output_names=["score", "is_anomalous", "map"],
            dynamic_axes={"image": sides | {2: "channels"}, "map": sides},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
        exported = onnx.load(draft, format="protobuf")
        onnx.helper.set_model_props(exported, {"threshold": repr(model.threshold), "channels": "RGB or grey"})
        onnx.save(exported, draft, format="protobuf")
