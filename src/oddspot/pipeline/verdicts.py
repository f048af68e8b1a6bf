"""From measured cues to a result: one score, one map, a threshold and a reason."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddspot.calibration.exposure import FAULT_SCORE
from oddspot.cues.known_defects.learning import REASON
from oddspot.images.transforms.motion import box_around
from oddspot.pipeline.maps import frame_map
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredFrame, ScoredInput, TileScores
from oddspot.pipeline.volumes import judge_volume
from oddspot.result import Evidence, Matches, Result, ZoneScore


def tile_score(predictor: Predictor, tile: TileScores) -> float:
    """Its cues, joined."""
    return float(predictor.model.calibration.joins[tile.area](tile.scores))


def _reason(predictor: Predictor, tile: TileScores) -> str:
    """That of the cue which adds most beyond what it does for a good image."""
    calibration, cues = predictor.model.calibration, predictor.method.cues
    excesses = calibration.joins[tile.area].excesses(tile.scores)
    for name, cue in predictor.area_cues.items():
        if cue.explains_others and excesses[name] > calibration.fitted - calibration.good.typical:
            return cue.reason
    loudest = max(excesses, key=excesses.__getitem__)
    return cues[loudest].reason if loudest in cues else REASON


def _judge_frame(predictor: Predictor, frame: ScoredFrame) -> Result:
    model, calibration = predictor.model, predictor.model.calibration
    grid, ignored = frame_map(predictor, frame)
    least = FAULT_SCORE * model.threshold if frame.fault else 0.0
    evidence = Evidence(
        size=frame.size,
        grid=np.maximum(grid, np.float32(least * calibration.map_ratio)),
        picture=frame.picture,
        matches=[
            Matches(tile.place, tile.view, tile.cell, tile.likeness, area.picture, area.placement)
            for tile in frame.tiles
            for area in [frame.areas[tile.area]]
        ],
        map_floor=calibration.map_floor,
        map_ratio=calibration.map_ratio,
        patch_width=predictor.preprocessor.patch_width(frame.size),
        ignored=ignored,
    )
    if not frame.tiles:
        return Result(frame.path, 0.0, model.threshold, calibration.p_value(0), note="empty", evidence=evidence)

    # The worst tile of each area comes last, and stays.
    by_area = {tile.area: tile for tile in sorted(frame.tiles, key=lambda tile: tile_score(predictor, tile))}
    worst = max(by_area.values(), key=lambda tile: tile_score(predictor, tile))
    score = max(least, tile_score(predictor, worst))
    zones = tuple(
        ZoneScore(
            box_around(area.placement, frame.size),
            max(least, tile_score(predictor, by_area[number])) / score if score else 0,
            frame.fault or _reason(predictor, by_area[number]),
        )
        for number, area in enumerate(frame.areas)
        if area.placement is not None
    )
    is_named = worst.likeness and worst.likeness.is_close and not frame.fault
    return Result(
        frame.path,
        score,
        model.threshold,
        calibration.p_value(score),
        note=frame.fault,
        cause=frame.fault or _reason(predictor, worst),
        likely_type=model.bad[worst.likeness.example].defect_type if worst.likeness and is_named else None,
        zone_scores=zones,
        evidence=evidence,
    )


def judge(predictor: Predictor, scored: ScoredInput, adjust: Callable[[Result], Result] = lambda one: one) -> Result:
    """`adjust` may change each frame's result before a volume's is drawn from them."""
    if scored.error is not None:
        return Result(scored.path, error=scored.error, source=scored.source)

    def with_pixel_size(result: Result) -> Result:
        return replace(result, spacing=scored.spacing, pixel_aspect=scored.pixel_aspect)

    frames = [with_pixel_size(adjust(_judge_frame(predictor, frame))) for frame in scored.frames]
    result = judge_volume(predictor.model, scored, frames) if len(frames) > 1 or scored.slide else frames[0]
    result = replace(with_pixel_size(result), source=scored.source, geometry=scored.geometry, origins=scored.origins)
    return result.lacking(scored.problem) if scored.problem else result
