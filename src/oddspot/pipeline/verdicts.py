"""From measured cues to a result: one score, one map, a threshold and a reason."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddspot.calibration.exposure import FAULT_SCORE
from oddspot.calibration.join import joined, loudest
from oddspot.images.transforms.tiles import stitch
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredFrame, ScoredInput, TileScores
from oddspot.result import Evidence, Matches, Result


def tile_score(predictor: Predictor, tile: TileScores) -> float:
    """Its cues, joined."""
    return float(joined(tile.scores, predictor.model.calibration.scales))


def _judge_frame(predictor: Predictor, frame: ScoredFrame) -> Result:
    model, calibration = predictor.model, predictor.model.calibration
    size = frame.picture.shape[:2]
    places = predictor.preprocessor.tiles(size) if frame.tiles else []
    score, grid, note, cause = 0.0, np.zeros((1, 1), np.float32), frame.fault, frame.fault
    if frame.tiles:
        worst = max(frame.tiles, key=lambda tile: tile_score(predictor, tile))
        score = tile_score(predictor, worst)
        cause = cause or predictor.method.cues[loudest(worst.scores, calibration.scales)].reason
        maps = [joined(tile.maps, calibration.scales) for tile in frame.tiles]
        grid = stitch(maps, places, size, predictor.method.patch)
    else:
        note = "empty"
    if frame.fault:
        score = max(score, FAULT_SCORE * model.threshold)
        grid = np.maximum(grid, np.float32(FAULT_SCORE * model.threshold * calibration.map_ratio))
    evidence = Evidence(
        size=frame.size,
        grid=grid,
        picture=frame.picture,
        matches=[Matches(place, tile.view, tile.cell) for place, tile in zip(places, frame.tiles, strict=True)],
        map_floor=calibration.map_floor,
        map_ratio=calibration.map_ratio,
        ignored=model.ignore.mask if model.ignore else None,
    )
    return Result(
        frame.path, score, model.threshold, calibration.p_value(score), note=note, cause=cause, evidence=evidence
    )


def _judge_volume(predictor: Predictor, scored: ScoredInput, frames: list[Result]) -> Result:
    count = sum(bool(frame.tiles) for frame in scored.frames)
    worst, allowance = max(frames, key=lambda frame: frame.score), predictor.model.calibration.allowance(count)
    threshold = worst.threshold * allowance
    slices = tuple(
        replace(frame, slice_index=index, threshold=threshold, allowance=allowance)
        for index, frame in enumerate(frames)
    )
    p_value = 1 - (1 - worst.p_value) ** count
    return Result(scored.path, worst.score, threshold, p_value, slices=slices, cause=worst.cause, allowance=allowance)


def judge(predictor: Predictor, scored: ScoredInput, adjust: Callable[[Result], Result] = lambda one: one) -> Result:
    """`adjust` may change each frame's result before a volume's is drawn from them."""
    if scored.error is not None:
        return Result(scored.path, error=scored.error, source=scored.source)
    frames = [adjust(_judge_frame(predictor, frame)) for frame in scored.frames]
    result = frames[0] if len(frames) == 1 else _judge_volume(predictor, scored, frames)
    return replace(result, source=scored.source, geometry=scored.geometry)
