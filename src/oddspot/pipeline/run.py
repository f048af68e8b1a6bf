"""The one path from a source, through the predictor, to results and sinks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from oddspot.images.inputs import Input
from oddspot.pipeline.batch import judge_batch
from oddspot.pipeline.cluster import Cluster
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.verdicts import judge
from oddspot.result import Result
from oddspot.sinks.base import Sink
from oddspot.support.progress import Progress, silent


@dataclass(frozen=True)
class Run:
    """One way to score inputs with one model."""

    predictor: Predictor
    together: bool = False
    # In place of the model's own.
    threshold: float | None = None
    cluster: Cluster | None = None
    progress: Progress = silent

    @property
    def needs_whole_batch(self) -> bool:
        """Whether inputs inform each other, so that no result is ready before the last has been read."""
        return self.together or self.predictor.method.uses_tsc(self.together)

    def one(self, item: Input) -> Result:
        """A single input, on every core and with nothing to inform it."""
        return self._at_threshold(judge(self.predictor, self.predictor.score(item)))

    def results(self, inputs: Iterable[Input], total: int | None = None, *, live: bool = False) -> Iterator[Result]:
        """One for each input, in order, each as soon as it is ready.

        Progress is shown if their `total` is known. Inputs that are `live` are never asked for ahead of time.
        """
        keep_features = self.together and self.predictor.method.takes_members
        if self.cluster:
            scored = self.cluster.score_many(self.predictor.model, inputs, keep_features=keep_features)
        else:
            scored = self.predictor.score_many(
                inputs, live=live and not self.needs_whole_batch, keep_features=keep_features
            )
        if total:
            scored = self.progress(scored, "Scoring", total)
        if self.needs_whole_batch:
            results = judge_batch(self.predictor, scored, self.together, self.progress)
        else:
            results = (judge(self.predictor, one) for one in scored)
        return (self._at_threshold(result) for result in results)

    def _at_threshold(self, result: Result) -> Result:
        return result if self.threshold is None else result.at_threshold(self.threshold)


def deliver(results: Iterable[Result], sinks: Sequence[Sink]) -> None:
    """Gives each result to every sink in turn, and closes them all however it ends."""
    with ExitStack() as stack:
        for sink in reversed(sinks):
            stack.enter_context(closing(sink))
        for result in results:
            for sink in sinks:
                sink.write(result)
