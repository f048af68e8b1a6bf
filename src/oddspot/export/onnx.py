"""A model as one ONNX file: the modules that `predict` runs, between a resize and a verdict."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.detector import Detector
from oddspot.errors import UsageError
from oddspot.images.transforms.inpainting import filled
from oddspot.images.transforms.resize import as_bytes, as_rgb
from oddspot.pipeline.predictor import FAULT_SCORE, Predictor
from oddspot.runtime.tracing import tensors
from oddspot.support.files import replacing

OPSET = 17
MAX_BYTES = 2**31 - 2**24


def _resampler(source: Tensor, target: Tensor) -> Tensor:
    """(target, source): the weights of Pillow's antialiased bilinear filter along one axis."""
    scale = source.float() / target.float()
    centres = (torch.arange(target).float() + 0.5) * scale  # type: ignore[call-overload]
    offsets = torch.arange(source).float()[None] + 0.5 - centres[:, None]  # type: ignore[call-overload]
    weights = (1 - offsets.abs() / scale.clamp(min=1)).clamp(min=0)
    return weights / weights.sum(dim=1, keepdim=True)


def _rounded(values: Tensor) -> Tensor:
    return (values + 0.5).floor()


class WholeModel(nn.Module):
    """Only ever traced, and in a trace a tensor's sizes are tensors."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.fitted, self.method = predictor.model, predictor.method
        self.encoders = nn.ModuleList(part.build() for part in self.method.encoders())
        self.scorer = self.method.scorer().build()
        self.state = tensors(self.fitted.state | {"allowed": np.ones(len(self.fitted.origins), np.float32)})

    def _working_size(self, height: Tensor, width: Tensor) -> list[Tensor]:
        step = self.method.step
        cells = self.method.cells * self.method.patch**2 // step**2
        sides = [height.double(), (height if self.method.options.square else width).double()]
        scale = (cells / (sides[0] * sides[1])).sqrt()
        return [_rounded(side * scale).clamp(1, cells).long() * step for side in sides]

    def _picture(self, image: Tensor) -> tuple[Tensor, Tensor | None]:
        """The working picture, and which of the image's pixels are ignored."""
        height, width = image.shape[0], image.shape[1]
        rows, columns = self._working_size(height, width)  # type: ignore[arg-type]
        down, across = _resampler(height, rows), _resampler(width, columns).T  # type: ignore[arg-type]
        # Pillow rounds to bytes after each of its two passes.
        picture = _rounded(down @ _rounded(image.permute(2, 0, 1).float() @ across)).permute(1, 2, 0)
        picture = picture + torch.zeros(3)
        if self.fitted.ignore is None:
            return picture, None
        ignore = self.fitted.ignore
        picture = filled(picture.permute(2, 0, 1), tensors(ignore.plan(self.method.size_for(ignore.mask.shape))))
        return picture.permute(1, 2, 0), torch.from_numpy(ignore.mask.astype(np.uint8)).float()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        picture, ignored = self._picture(image)
        patch, calibration = self.method.patch, self.fitted.calibration
        features = {"grid": 0 * picture[::patch, ::patch, 0]}
        for encoder in self.encoders:
            features |= {name: values[0] for name, values in encoder({"pixels": picture[None]}).items()}
        found = self.scorer(features | self.state)
        least = torch.stack(self.fitted.exposure.breaches(picture)).float().max() * FAULT_SCORE * calibration.threshold
        grid = torch.maximum(found["map"].reshape_as(features["grid"]), least * calibration.map_ratio)
        values = F.interpolate(grid[None, None], image.shape[:2], mode="bilinear")[0, 0]
        score = torch.maximum(found["score"], least)
        return score, score > calibration.threshold, values if ignored is None else values * (1 - ignored)


def _refuse_what_cannot_be_exported(detector: Detector) -> None:
    model, settings = detector.model, detector.model.settings
    obstacles = {
        "tiles (--smallest-defect)": settings.smallest_defect is not None,
        "a window (--window)": settings.window is not None,
        "references that are volumes": any(len(reference.frames) > 1 for reference in model.references),
        "references that are not 8-bit pictures": any(one.frames[0].dtype != np.uint8 for one in model.references),
    }
    if found := [name for name, is_there in obstacles.items() if is_there]:
        raise UsageError(f"a model with {' and '.join(found)} cannot be exported")


def export_onnx(detector: Detector, path: Path) -> None:
    try:
        import onnx
    except ImportError as error:
        raise UsageError('export needs the export extra: in a clone, pip install ".[export]"') from error
    _refuse_what_cannot_be_exported(detector)
    module, ignore = WholeModel(detector.predictor).eval(), detector.model.ignore
    if sum(value.nbytes for value in (*module.parameters(), *module.state.values())) > MAX_BYTES:
        raise UsageError("a model whose weights and bank pass 2 GB cannot be exported as one ONNX file")
    example = as_rgb(as_bytes(detector.model.references[0].frames[0]))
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
        onnx.helper.set_model_props(exported, {"threshold": repr(detector.threshold), "channels": "RGB or grey"})
        onnx.save(exported, draft, format="protobuf")
