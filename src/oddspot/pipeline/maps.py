"""Puts the maps of a frame's tiles and zones together, in the frame's own place."""

import cv2
import numpy as np

from oddspot.images.transforms.masks import stretched
from oddspot.images.transforms.motion import inverse, pulled, then
from oddspot.images.transforms.tiles import stitch
from oddspot.images.transforms.zones import Zones
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredFrame

# Zones lie anywhere, so their maps are put on a common grid with at most this many cells to a side.
ZONES_GRID = 512


def _area_map(predictor: Predictor, frame: ScoredFrame, area: int) -> np.ndarray:
    tiles, join = [tile for tile in frame.tiles if tile.area == area], predictor.model.calibration.joins[area]
    size = frame.areas[area].picture.shape[:2]
    return stitch([join(tile.maps) for tile in tiles], [tile.place for tile in tiles], size, predictor.method.patch)


def _zones_map(predictor: Predictor, frame: ScoredFrame, zones: Zones) -> tuple[np.ndarray, np.ndarray]:
    scale = min(1, ZONES_GRID / max(frame.size))
    size = max(1, round(scale * frame.size[0])), max(1, round(scale * frame.size[1]))
    ways_back = [inverse(area.placement) for area in frame.areas if area.placement is not None]
    labels = pulled(zones.labels, then(ways_back[0], zones.shapes[0].placement), size, how=cv2.INTER_NEAREST)
    grid = np.zeros(size, np.float32)
    # Each zone's values reach a cell past its edge, so that enlarging the grid does not fade them there.
    reach = np.where(labels > 0, labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    for number, back in enumerate(ways_back):
        values = pulled(_area_map(predictor, frame, number), back, size, outside=cv2.BORDER_REPLICATE)
        np.copyto(grid, values, where=reach == number + 1)
    return grid, labels == 0


def frame_map(predictor: Predictor, frame: ScoredFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """A coarse map of the whole frame, and a mask of what is not inspected, if anything."""
    model = predictor.model
    ignored = model.ignore.mask if model.ignore else None
    if not frame.tiles:
        return np.zeros((1, 1), np.float32), ignored
    if not model.zones:
        return _area_map(predictor, frame, 0), ignored
    grid, outside = _zones_map(predictor, frame, model.zones)
    return grid, outside if ignored is None else outside | stretched(ignored, outside.shape)
