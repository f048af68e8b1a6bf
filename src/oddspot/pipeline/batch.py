"""Lets a batch's images inform each other: by joining the bank, by TSC, or both."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from oddspot.calibration.threshold import TINY
from oddspot.calibration.tsc import self_calibrate
from oddspot.config.tsc_options import TscOptions
from oddspot.model.model import Model
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredInput
from oddspot.pipeline.spool import spooled
from oddspot.pipeline.together import rescored
from oddspot.pipeline.verdicts import judge, tile_score
from oddspot.result import Result
from oddspot.support.progress import Progress


class _Notes:
    """What stays in memory of a batch: of every frame that is neither empty nor badly exposed."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.scores: list[float] = []
        self.embeddings: list[np.ndarray] = []
        # For each tile: its input, frame and number, and its score.
        self.places: list[tuple[int, int, int]] = []
        self.tile_scores: list[float] = []

    def taken_from(self, inputs: Iterable[ScoredInput]) -> Iterator[ScoredInput]:
        for index, scored in enumerate(inputs):
            for number, frame in enumerate(scored.frames):
                if frame.tiles and not frame.fault:
                    scores = [tile_score(self._predictor, tile) for tile in frame.tiles]
                    self.places += [(index, number, tile) for tile in range(len(scores))]
                    self.tile_scores += scores
                    self.scores.append(max(scores))
                    self.embeddings.append(np.mean([tile.embedding for tile in frame.tiles], axis=0))
            yield scored


def _propagated(scores: np.ndarray, embeddings: np.ndarray, tsc: TscOptions) -> np.ndarray:
    return self_calibrate(
        scores, embeddings, tsc.operator, tsc.neighbours, tsc.percentile, tsc.alpha, tsc.neighbour_weights
    )


def _adjustment(alone: np.ndarray, scores: np.ndarray, model: Model, *, by_tsc: bool) -> Callable[[Result], Result]:
    """Gives each frame, in order, its new score.

    The references cannot vouch for scores that a batch has moved: TSC would flag much of an all-good one.
    So the new threshold flags as many frames as the old one did, and p-values go by rank in the same way.
    """
    alone, ranked, threshold = np.sort(alone), np.sort(scores), model.threshold
    passed = int((alone <= threshold).sum())
    if 0 < passed < len(alone):
        threshold = float(ranked[passed - 1] + ranked[passed]) / 2
    elif len(alone):
        threshold = max(threshold, float(ranked[-1])) if passed else min(threshold, max(TINY, 0.99 * float(ranked[0])))
    turns = iter(scores)

    def adjust(frame: Result) -> Result:
        if frame.note:
            return frame
        score, evidence = float(next(turns)), frame.shown
        if by_tsc:
            # TSC does not change the map, so the level that cuts its mask must not change either.
            evidence = replace(evidence, map_ratio=evidence.map_ratio * frame.threshold / threshold)
        p_value = model.calibration.p_value(alone[np.searchsorted(ranked, score)])
        return replace(frame, score=score, threshold=threshold, p_value=p_value, evidence=evidence)

    return adjust


def judge_batch(
    predictor: Predictor, inputs: Iterable[ScoredInput], together: bool, progress: Progress
) -> Iterator[Result]:
    """Results come only once every input has been scored."""
    method = predictor.method
    with ExitStack() as stack:
        notes = alone = _Notes(predictor)
        spool = stack.enter_context(spooled(alone.taken_from(inputs)))
        if together and method.takes_members and (again := rescored(predictor, spool, alone.places, alone.tile_scores)):
            notes = _Notes(predictor)
            spool = stack.enter_context(spooled(notes.taken_from(progress(again, "Comparing", len(spool)))))
        scores = np.array(notes.scores)
        if by_tsc := method.uses_tsc(together):
            scores = _propagated(scores, np.array(notes.embeddings), method.options)
        adjust = _adjustment(np.array(alone.scores), scores, predictor.model, by_tsc=by_tsc)
        yield from (judge(predictor, scored, adjust) for scored in spool)
