"""The pipeline as one module: the predictor's own steps, on tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.calibration.exposure import FAULT_SCORE
from oddspot.calibration.join import joined
from oddspot.export.resampling import resampled
from oddspot.images.transforms.inpainting import filled
from oddspot.pipeline.predictor import Predictor
from oddspot.runtime.tracing import tensors


class WholeModel(nn.Module):
    """Only ever traced, and in a trace a tensor's sizes are tensors."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.fitted, self.method = predictor.model, predictor.method
        self.encoders = nn.ModuleList(spec.build() for spec in self.method.encoders())
        self.matcher = self.method.matcher().build()
        self.cues = nn.ModuleDict({name: cue.spec().build() for name, cue in self.method.cues.items()})
        self.state = tensors(self.fitted.state.arrays() | {"allowed": np.ones(len(self.fitted.origins), np.float32)})

    def _prepare(self, image: Tensor) -> Tensor:
        sides: Any = image.shape
        picture = resampled(image, self.method.size_for((sides[0].double(), sides[1].double())))
        if (ignore := self.fitted.ignore) is None:
            return picture
        plan = tensors(ignore.plan(self.method.size_for(ignore.mask.shape)))
        return filled(picture.permute(2, 0, 1), plan).permute(1, 2, 0)

    def _measure(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        patch, scales = self.method.patch, self.fitted.calibration.scales
        seen = self.state | {"grid": torch.zeros_like(picture[::patch, ::patch, 0])}
        for encoder in self.encoders:
            seen |= {name: values[0] for name, values in encoder({"pixels": picture[None]}).items()}
        seen |= self.matcher(seen)
        found = {name: cue(seen) for name, cue in self.cues.items()}
        grid, score = (joined({name: cue[part] for name, cue in found.items()}, scales) for part in ("map", "score"))
        return grid, score

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        model, picture = self.fitted, self._prepare(image)
        grid, score = self._measure(picture)
        least = torch.stack(model.exposure.breaches(picture)).float().max() * FAULT_SCORE * model.threshold
        grid, score = torch.maximum(grid, least * model.calibration.map_ratio), torch.maximum(score, least)
        values = F.interpolate(grid[None, None], image.shape[:2], mode="bilinear")[0, 0]
        if model.ignore:
            values = values * (1 - torch.from_numpy(model.ignore.mask.astype(np.uint8)).float())
        return score, score > model.threshold, values
