"""Scores each reference against the others, and sets the threshold on those scores."""

from collections.abc import Sequence

import cv2
import numpy as np

from oddspot.calibration.calibration import Calibration
from oddspot.calibration.join import Scale, joined
from oddspot.calibration.threshold import TINY, fit_threshold, good_scores, odd_ones
from oddspot.images.transforms.resize import as_rgb
from oddspot.methods.base import State, evenly
from oddspot.pipeline.measuring import measure
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.pipeline.references import Frame
from oddspot.support.progress import Progress

MOST_LEFT_OUT, MOST_NUDGED = 2000, 2


def _nudged(picture: np.ndarray) -> np.ndarray:
    """The least by which two photos of one part differ: a few pixels of shift and turn, and some noise."""
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), 400 / max(height, width), 1)
    moved = cv2.warpAffine(
        picture,
        motion + np.array([[0, 0, 3], [0, 0, 2]]),
        (width, height),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REFLECT,
    )
    return as_rgb(moved) + np.random.default_rng(0).normal(0, 1, (height, width, 1)).astype(np.float32)


def calibrate(
    frames: Sequence[Frame], preprocessor: Preprocessor, state: State, progress: Progress
) -> tuple[Calibration, list[int]]:
    """The calibration, and the odd references."""
    method = preprocessor.method
    owners, numbers = (
        np.repeat([getattr(f, name) for f in frames], [f.tiles for f in frames]) for name in ("reference", "number")
    )
    scales = {name: cue.pinned_scale() or Scale(gain=1) for name, cue in method.cues.items()}
    is_one_scan = len(set(owners)) == 1

    def others_than(frame: Frame) -> np.ndarray:
        # Within a lone volume, neighbouring slices are near copies and leave with the slice.
        return abs(numbers - frame.number) > max(1, len(frames) // 10) if is_one_scan else owners != frame.reference

    def worst_tile(picture: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, float]:
        allowed = allowed.astype(np.float32)
        findings = method.runtime.map(
            lambda tile: measure(method, method.encode(tile.of(picture)), state, allowed),
            preprocessor.tiles(picture.shape[:2]),
        )
        worst = max(findings, key=lambda tile: joined(tile.scores, scales))
        return joined(worst.maps, scales), float(joined(worst.scores, scales))

    tried = [frames[index] for index in evenly(len(frames), MOST_LEFT_OUT)]
    tried = [frame for frame in tried if others_than(frame)[state.views[:, 0]].any()]
    work = method.runtime.map(lambda frame: worst_tile(frame.picture, others_than(frame)), tried)
    left_out = list(progress(work, "Setting the threshold", len(tried)))
    everything = np.ones(len(owners))
    nudged = list(
        method.runtime.map(
            lambda index: worst_tile(preprocessor.blanked(_nudged(frames[index].picture)), everything),
            evenly(len(frames), MOST_NUDGED),
        )
    )

    worst: dict[int, float] = {}
    for frame, (_, score) in zip(tried, left_out, strict=True):
        worst[frame.reference] = max(score, worst.get(frame.reference, score))
    floor = max(TINY, min(score for _, score in nudged))
    by_reference = [max(score, floor) for score in worst.values()]
    spread = method.usual_spread(float(np.median(by_reference or floor)))
    odd = [list(worst)[index] for index in odd_ones(by_reference, spread)]
    kept = [found for frame, found in zip(tried, left_out, strict=True) if frame.reference not in odd]
    scores = sorted(score for _, score in kept)
    good = good_scores(scores, floor, spread)
    calibration = Calibration(
        scales=scales,
        false_alarms=method.settings.false_alarms,
        scores=scores,
        good=good,
        fitted=fit_threshold(scores, good, floor, method.settings.false_alarms),
        independent=len(set(owners)) == len(frames),
        map_floor=float(np.median([np.median(grid) for grid, _ in kept or nudged])),
        map_ratio=float(np.median([max(grid.max(), TINY) / max(score, TINY) for grid, score in kept or nudged])),
    )
    return calibration, odd
