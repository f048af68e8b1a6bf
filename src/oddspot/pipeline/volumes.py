"""From the results of a volume's slices, or a slide's tiles, to that of the whole."""

from dataclasses import replace

from oddspot.model.model import Model
from oddspot.pipeline.scored import ScoredInput
from oddspot.result import Result
from oddspot.result.overview import tile_box


def judge_volume(model: Model, scored: ScoredInput, frames: list[Result]) -> Result:
    """Its score is its worst slice's, and its threshold rises with its length."""
    count = sum(bool(frame.tiles) for frame in scored.frames)
    worst, allowance = max(frames, key=lambda frame: frame.score), model.calibration.allowance(count)
    threshold = worst.threshold * allowance
    slices = tuple(
        replace(frame, slice_index=index, threshold=threshold, allowance=allowance)
        for index, frame in enumerate(frames)
    )
    if slide := scored.slide:
        slices = tuple(replace(one, box=tile_box(slide, index, one.shown.size)) for index, one in enumerate(slices))
    return Result(
        scored.path,
        worst.score,
        threshold,
        # A batch may have moved the scores and their threshold.
        model.calibration.p_value_of_worst(worst.score * model.threshold / worst.threshold, count),
        slices=slices,
        cause=worst.cause,
        likely_type=worst.likely_type,
        allowance=allowance,
        slide=scored.slide,
    )
