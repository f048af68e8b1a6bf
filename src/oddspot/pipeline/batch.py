"""Lets a batch's images inform each other: by joining the bank, by TSC, or both."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO

import numpy as np

from oddspot.calibration.threshold import TINY, Calibration
from oddspot.calibration.tsc import self_calibrate
from oddspot.pipeline.predictor import Predictor, ScoredFrame, ScoredInput
from oddspot.result import Result
from oddspot.runtime import Arrays
from oddspot.support.progress import Progress

IN_MEMORY_BYTES = 64 * 2**20


class BatchSpool:
    """Studies that wait for the rest of their batch, in a nameless file that only this process can reach."""

    def __init__(self, file: IO[bytes], studies: Iterable[ScoredInput]) -> None:
        self._file = file
        self._offsets: list[int] = []
        # For each picture that was scored: its study, look and tile, and its score.
        self.places: list[tuple[int, int, int]] = []
        self.picture_scores: list[float] = []
        # For each frame that is neither empty nor badly exposed.
        self.scores: list[float] = []
        self.embeddings: list[np.ndarray] = []
        for index, study in enumerate(studies):
            self._offsets.append(file.seek(0, 2))
            pickle.dump(study, file)
            for number, look in enumerate(study.looks):
                if look.findings and not look.fault:
                    self.places += [(index, number, tile) for tile in range(len(look.findings))]
                    self.picture_scores += [finding.score for finding in look.findings]
                    self.scores.append(max(finding.score for finding in look.findings))
                    self.embeddings.append(np.mean([finding.embedding for finding in look.findings], axis=0))

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> ScoredInput:
        self._file.seek(self._offsets[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[ScoredInput]:
        return map(self.__getitem__, range(len(self)))

    def features(self, picture: int) -> Arrays:
        study, look, tile = self.places[picture]
        return (self[study].looks[look].features or [])[tile]


def _rescored(predictor: Predictor, shelf: BatchSpool, progress: Progress) -> Iterator[ScoredInput]:
    """The batch against a bank that some of it has joined."""
    model, method = predictor.model, predictor.method
    scores = np.array(shelf.picture_scores) / model.calibration.typical
    state, members = method.joined(model.state, len(model.origins), scores, shelf.features)
    if not members:
        return iter(shelf)
    owners = np.array([-1] * len(model.origins) + [shelf.places[member][0] for member in members])

    def again(numbered: tuple[int, ScoredInput]) -> ScoredInput:
        # No input is matched with itself.
        allowed = (owners != numbered[0]).astype(np.float32)

        def look_again(look: ScoredFrame) -> ScoredFrame:
            fresh = [method.compare(features, state, allowed) for features in look.features or []]
            # Explanations keep their first matches, which point at references.
            findings = [
                replace(old, grid=new.grid, score=new.score) for old, new in zip(look.findings, fresh, strict=True)
            ]
            return replace(look, findings=findings, features=None)

        return replace(numbered[1], looks=[look_again(look) for look in numbered[1].looks])

    return progress(predictor.runtime.map(again, enumerate(shelf)), "Comparing", len(shelf))


def _adjustment(
    alone: np.ndarray, scores: np.ndarray, calibration: Calibration, *, by_tsc: bool
) -> Callable[[Result], Result]:
    """Gives each frame, in order, its new score.

    The references cannot vouch for scores that a batch has moved: TSC would flag much of an all-good one.
    So the new threshold flags as many frames as the old one did, and p-values go by rank in the same way.
    """
    alone, ranked, threshold = np.sort(alone), np.sort(scores), calibration.threshold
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
        p_value = calibration.p_value(alone[np.searchsorted(ranked, score)])
        return replace(frame, score=score, threshold=threshold, p_value=p_value, evidence=evidence)

    return adjust


def judge_batch(
    predictor: Predictor, studies: Iterable[ScoredInput], together: bool, progress: Progress
) -> Iterator[Result]:
    method = predictor.method
    with (
        tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as first,
        tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as second,
    ):
        shelf = BatchSpool(first, studies)
        alone = np.array(shelf.scores)
        if together and method.takes_members:
            shelf = BatchSpool(second, _rescored(predictor, shelf, progress))
        scores = np.array(shelf.scores)
        if by_tsc := method.uses_tsc(together):
            scores = self_calibrate(scores, np.array(shelf.embeddings), method.options.operator)
        adjust = _adjustment(alone, scores, predictor.model.calibration, by_tsc=by_tsc)
        yield from (predictor.judge(study, adjust) for study in shelf)
