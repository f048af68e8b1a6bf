"""Scores labelled parts, to choose a threshold on."""

from collections.abc import Iterable

import numpy as np

from oddspot.calibration.tuning import Tuning
from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input, snapshot
from oddspot.images.readers.dispatch import is_bulky
from oddspot.pipeline.reading import read_example
from oddspot.pipeline.run import Run


def score_labelled(run: Run, good: Iterable[Input], bad: Iterable[Input]) -> Tuning:
    """Each part alone, as on a line. An unreadable one raises `ImageError`."""
    predictor, model = run.predictor, run.predictor.model
    learned, already_learned = {one.digest for one in (*model.references, *model.bad)}, []

    def score(item: Input) -> float | None:
        result = run.one(item)
        if result.error:
            raise ImageError(f"{result.path or 'an image'}: {result.error}")
        if read_example(item, "", predictor.preprocessor).digest in learned:
            already_learned.append(result.path or "an image")
            return None
        # On the scale of single images, whose threshold is the one that is set.
        return result.score / result.allowance

    def scores(items: Iterable[Input], side: str) -> np.ndarray:
        work = predictor.runtime.map(score, map(snapshot, items), is_bulky, live=False)
        if not (found := [one for one in run.progress(work, f"Scoring the {side} parts", None) if one is not None]):
            raise UsageError(f"tuning needs {side} parts that the model has not learned from")
        return np.sort(found)

    return Tuning(scores(good, "good"), scores(bad, "bad"), model.threshold, already_learned=already_learned)
