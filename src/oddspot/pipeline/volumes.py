"""From the results of a volume's slices to the volume's own."""

from dataclasses import replace

from oddspot.model.model import Model
from oddspot.pipeline.scored import ScoredInput
from oddspot.result import Result


def judge_volume(model: Model, scored: ScoredInput, frames: list[Result]) -> Result:
    """Its score is its worst slice's, and its threshold rises with its length."""
    count = sum(bool(frame.tiles) for frame in scored.frames)
    worst, allowance = max(frames, key=lambda frame: frame.score), model.calibration.allowance(count)
    threshold = worst.threshold * allowance
    slices = tuple(
        replace(frame, slice_index=index, threshold=threshold, allowance=allowance)
        for index, frame in enumerate(frames)
    )
    return Result(
        scored.path,
        worst.score,
        threshold,
        1 - (1 - worst.p_value) ** count,
        slices=slices,
        cause=worst.cause,
        likely_type=worst.likely_type,
        allowance=allowance,
    )
