"""From the results of a volume's slices, or a slide's tiles, to that of the whole."""

from dataclasses import replace

from oddspot.model.model import Model
from oddspot.pipeline.changes import followed_up
from oddspot.pipeline.scored import ScoredInput
from oddspot.result import Result
from oddspot.result.overview import tile_box


def judge_volume(model: Model, scored: ScoredInput, frames: list[Result]) -> Result:
    """Its score is its worst slice's, and its threshold rises with its length."""
    count = sum(bool(frame.tiles) for frame in scored.frames)
    allowance = model.calibration.allowance(count)
    threshold = max(frames, key=lambda frame: frame.score).threshold * allowance
    slices = [
        replace(frame, slice_index=index, threshold=threshold, allowance=allowance)
        for index, frame in enumerate(frames)
    ]
    if slide := scored.slide:
        slices = [replace(one, box=tile_box(slide, index, one.shown.size)) for index, one in enumerate(slices)]
    slices = followed_up(model, slices, scored.frames)
    worst = max(slices, key=lambda one: one.score)
    return Result(
        scored.path,
        worst.score,
        threshold,
        # A batch may have moved the scores and their threshold.
        model.calibration.p_value_of_worst(worst.score * allowance * model.threshold / threshold, count),
        slices=tuple(slices),
        cause=worst.cause,
        likely_type=worst.likely_type,
        allowance=allowance,
        slide=scored.slide,
    )
