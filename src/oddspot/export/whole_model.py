"""The pipeline as one module: the predictor's own steps, on tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.calibration.exposure import FAULT_SCORE
from oddspot.cues.base import maps_and_scores, spec_of
from oddspot.cues.known_defects.examples import Compared
from oddspot.cues.known_defects.learning import KnownDefects
from oddspot.export.resampling import resampled
from oddspot.images.transforms.inpainting import filled
from oddspot.images.transforms.motion import STILL
from oddspot.pipeline.areas import OVERLAP, REGISTRATION, SKETCH
from oddspot.pipeline.measuring import describers
from oddspot.pipeline.predictor import Predictor
from oddspot.runtime.tracing import tensors


class WholeModel(nn.Module):
    """Only ever traced, and in a trace a tensor's sizes are tensors."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.fitted, self.method = model, method = predictor.model, predictor.method
        self.encoders = nn.ModuleList(spec.build() for spec in method.encoders())
        self.matcher = method.matcher().build()
        self.registration = nn.ModuleList(spec.build() for spec in (SKETCH, REGISTRATION) if model.template)
        self.overlap = OVERLAP.build()
        self.describers = nn.ModuleList(spec.build() for spec in describers(predictor.area_cues))
        self.area_cues = spec_of(predictor.area_cues).build()
        self.tile_cues = spec_of(predictor.measurer.tile_cues).build()
        # Without zones or tiles, each frame is one picture, so both kinds of cue take the same `allowed`.
        known = model.state.arrays() | model.descriptions[0] | (model.template.arrays() if model.template else {})
        self.state = tensors(known | model.pose.arrays() | {"allowed": model.allowed})

    def _prepare(self, image: Tensor) -> Tensor:
        sides: Any = image.shape
        picture = resampled(image, self.method.size_for((sides[0].double(), sides[1].double())))
        if (ignore := self.fitted.ignore) is None:
            return picture
        plan = tensors(ignore.plan(self.method.size_for(ignore.mask.shape)))
        return filled(picture.permute(2, 0, 1), plan).permute(1, 2, 0)

    def _area(self, picture: Tensor) -> dict[str, Tensor]:
        """What `Area.seen` gives."""
        model, patch = self.fitted, self.method.patch
        visible = torch.ones_like(picture[..., 0])
        if model.ignore:
            visible = torch.from_numpy(model.ignore.visible(self.method.size_for(model.ignore.mask.shape)))
        frame = torch.zeros(model.pose.size or (patch, patch))
        grids = {"grid": torch.zeros_like(picture[::patch, ::patch, 0]), "frame_grid": frame[::patch, ::patch]}
        return {"picture": picture, "visible": visible, "frame": frame} | grids

    def _measure(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        join = self.fitted.calibration.joins[0]
        of_area, of_tile = (self.state | self._area(picture) for _ in range(2))
        for module in (*self.registration, *self.describers):
            of_area |= module(of_area)
        for encoder in self.encoders:
            of_tile |= {name: values[0] for name, values in encoder({"pixels": picture[None]}).items()}
        motion = of_area["motion"] if self.fitted.pose.is_fixed_and_rigid else torch.from_numpy(STILL)
        of_tile |= self.overlap({"grid": of_tile["grid"], "motion": motion}) | self.matcher(of_tile)
        maps, scores = maps_and_scores(self.tile_cues(of_tile) | self.area_cues(of_area))
        if abnormal := self.fitted.abnormal:
            defects, residuals = KnownDefects.from_arrays(tensors(abnormal.defects.arrays())), of_tile["residuals"]
            compared = Compared(of_tile["nearest"] + residuals, residuals, join(maps).flatten(), join(scores))
            for name, (values, score) in defects.measure(compared).items():
                maps[name], scores[name] = values.reshape_as(of_tile["grid"]), score
        return join(maps), join(scores)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        model, picture = self.fitted, self._prepare(image)
        grid, score = self._measure(picture)
        least = torch.stack(model.exposure.breaches(picture)).float().max() * FAULT_SCORE * model.threshold
        grid, score = torch.maximum(grid, least * model.calibration.map_ratio), torch.maximum(score, least)
        values = F.interpolate(grid[None, None], image.shape[:2], mode="bilinear")[0, 0]
        if model.ignore:
            values = values * (1 - torch.from_numpy(model.ignore.mask.astype(np.uint8)).float())
        return score, score > model.threshold, values
