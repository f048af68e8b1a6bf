"""Learns the known defects from the bad examples, and moves the calibration to suit them."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from oddspot.calibration.calibration import Calibration
from oddspot.calibration.join import Join
from oddspot.cues.known_defects.examples import Compared
from oddspot.cues.known_defects.learning import learn
from oddspot.images.transforms.motion import STILL, pulled
from oddspot.methods.base import State
from oddspot.model.model import EXAMPLE, Abnormal, Normal
from oddspot.pipeline.areas import Area, Divider
from oddspot.pipeline.calibrating import Calibrated
from oddspot.pipeline.frames import Divided, frames_to_learn
from oddspot.pipeline.measuring import Measurer, area_cues, compared
from oddspot.pipeline.scored import TileScores
from oddspot.support.progress import Progress


def _marked(picture: Compared, mask: np.ndarray, area: Area, tile: TileScores) -> Compared:
    """With the share of each patch that a frame's mask covers."""
    inside = pulled(mask, STILL if area.placement is None else area.placement, area.picture.shape[:2])
    shares = cv2.resize(tile.place.of(inside) / np.float32(255), tile.view.shape[::-1], interpolation=cv2.INTER_AREA)
    return replace(picture, mask=shares.ravel())


def _compare(
    bad: Divided, state: State | None, divider: Divider, normal: Normal, good: Calibrated, progress: Progress
) -> list[list[Compared]]:
    """Each bad example's pictures against the references."""
    method, examples = divider.preprocessor.method, divider.preprocessor.given.bad
    measurer = Measurer(method, normal, area_cues(method, normal.pose))

    def compare(index: int) -> list[Compared]:
        frame, areas = bad.frames[index], bad.areas[index]
        tiles = measurer.frame(
            areas,
            good.allowed,
            lambda tile: replace(tile, features=None),
            lambda tile, pixels: method.recall(state, bad.starts[index] + tile, pixels),
        )
        pictures = [compared(tile, good.calibration.joins[tile.area]) for tile in tiles]
        if masks := examples[frame.example].masks:
            pairs = zip(pictures, tiles, strict=True)
            return [_marked(picture, masks[frame.number], areas[tile.area], tile) for picture, tile in pairs]
        return pictures

    by_example: list[list[Compared]] = [[] for _ in examples]
    work = progress(method.runtime.map(compare, range(len(bad.frames))), "Learning the bad examples", len(bad.frames))
    for frame, pictures in zip(bad.frames, work, strict=True):
        by_example[frame.example] += pictures
    return by_example


def learn_bad_examples(
    divider: Divider, normal: Normal, good: Calibrated, previous: Abnormal | None, progress: Progress
) -> tuple[Abnormal, Calibration]:
    """`previous` only saves time."""
    preprocessor, calibration, rule = divider.preprocessor, good.calibration, good.rule
    examples = preprocessor.given.bad
    bad = Divided.of(frames_to_learn(examples, preprocessor, normal.intensity, is_bad=True), divider)
    state = preprocessor.method.remember(bad.pictures, previous.state if previous else None)

    def counted(scores: Iterable[float]) -> list[float]:
        # A lone reference's nudged copy can teach, but it is no left-out score.
        return sorted(map(float, scores)) if calibration.scores else []

    slices = np.bincount([frame.example for frame in bad.frames])
    lesson = learn(
        [[compared(tile, calibration.joins[tile.area]) for tile in frame.tiles] for frame in good.frames],
        _compare(bad, state, divider, normal, good, progress),
        [example.defect_type for example in examples],
        np.array([calibration.allowance(count) for count in slices.tolist()]),
        lambda scores: rule.threshold(counted(scores)),
    )
    scores = counted(lesson.good_scores)
    joins = [Join(scales=join.scales | lesson.scales, lift=join.lift) for join in calibration.joins]
    changes = {"joins": joins, "scores": scores, "good": rule.good_scores(scores), "fitted": lesson.threshold}
    first_pictures = np.searchsorted(bad.origins[:, EXAMPLE], range(len(examples)))
    origins = bad.origins[first_pictures + lesson.defective]
    abnormal = Abnormal(defects=lesson.defects, state=state, origins=origins, missed=lesson.missed)
    return abnormal, calibration.model_copy(update=changes)
