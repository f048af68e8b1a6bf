"""Scores files into an output folder, and carries on where an earlier run stopped."""

import json
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.images.inputs import Captured, Input, Source
from oddspot.pipeline.run import Run, deliver
from oddspot.result import Result, Verdict
from oddspot.sinks.base import Illustrator, Sink
from oddspot.sinks.dicom_seg import check_installed
from oddspot.sinks.journal import Entry, digests, place_within, real_files, still_valid
from oddspot.sinks.picture_files import PictureFiles, stem_for
from oddspot.sinks.report.report import Report
from oddspot.sinks.run_folder import LINES, REPORT, TABLE, RunFolder
from oddspot.sinks.table import as_result, rows_of
from oddspot.sources.discovery import Found
from oddspot.sources.video import checked_step, frame_count, frames_of, is_video
from oddspot.support.files import check_folder, only_writer

PICTURE_KINDS = ("heatmaps", "masks", "maps", "dicom_seg")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What a run writes beside results.csv."""

    report: bool = True
    jsonl: bool = False
    heatmaps: bool = False
    masks: bool = False
    maps: bool = False
    # It carries the patient's identity, which no other output does.
    dicom_seg: bool = False


@dataclass(frozen=True)
class Summary:
    """How a run into a folder ended."""

    # Inputs by verdict, those of a resumed run's earlier part included.
    counts: Counter[Verdict]
    # What the folders held that is no input, by kind.
    passed_over: Counter[str]
    table: Path
    report: Path | None
    # True if Ctrl-C ended it early.
    stopped: bool


def _refuse_to_overwrite(inputs: Sequence[Path], out: Path, kinds: Sequence[str]) -> None:
    targets = {(out / name).resolve() for name in (TABLE, LINES, REPORT, *kinds)}
    for path in inputs:
        if targets & {path.resolve(), *path.resolve().parents}:
            raise UsageError(f"{path} is an input, and this run would write over it; choose another --out")


@dataclass
class _Job:
    """One source, and its entries so far: one at most, or one for each frame of a video."""

    source: Source
    is_video: bool
    entries: list[Entry]

    def inputs(self, wanted: Callable[[int], bool]) -> Iterable[tuple[int | None, Source | Captured]]:
        """The source itself, or a video's wanted frames with their numbers."""
        return frames_of(self.source, wanted) if self.is_video else [(None, self.source)]


class _FolderSink:
    """Writes each new result's pictures, and then its rows."""

    def __init__(self, folder: RunFolder, pictures: PictureFiles, frame_step: int, *, with_lines: bool) -> None:
        self._folder, self._pictures, self._step, self._with_lines = folder, pictures, frame_step, with_lines
        self._digest_of = digests()
        self._waiting: deque[tuple[_Job, str | None, int | None]] = deque()
        # A video is decoded a second time for its heatmaps, so that no frame waits in memory for its result.
        self._again: Iterator[tuple[int | None, Source | Captured]] = iter(())
        self._job: _Job | None = None

    def _left_of(self, job: _Job) -> Iterator[tuple[int | None, Source | Captured]]:
        done = {entry.frame for entry in job.entries}
        return iter(job.inputs(lambda number: number % self._step == 0 and number not in done))

    def expecting(self, jobs: Sequence[_Job]) -> Iterator[Input]:
        """Gives what is left to score, and notes each source's content before it is read."""
        for job in jobs:
            digest = self._digest_of(job.source)
            for frame, item in self._left_of(job):
                self._waiting.append((job, digest, frame))
                yield item

    def count(self, jobs: Sequence[_Job]) -> int:
        """About how many inputs `expecting` will give."""
        inputs = (math.ceil(frame_count(job.source) / self._step) if job.is_video else 1 for job in jobs)
        return max(1, sum(inputs) - sum(len(job.entries) for job in jobs))

    def write(self, result: Result) -> None:
        job, digest, frame = self._waiting.popleft()
        if job is not self._job:
            self._job, self._again = job, self._left_of(job)
        item: Source | Captured = job.source
        if frame is not None and self._pictures.reads_inputs:
            _, item = next(self._again, (None, item))
        files = self._pictures.write(result, item, stem_for(job.source.name, frame))
        line = json.dumps(result.to_dict() | {"files": files}) + "\n" if self._with_lines else ""
        entry = Entry(real_files(job.source), digest, list(rows_of(result)), line, place_within(job.source), frame)
        self._folder.append(entry)
        job.entries.append(entry)

    def close(self) -> None:
        pass


def _results(run: Run, table: _FolderSink, jobs: Sequence[_Job]) -> Iterator[Result]:
    """A cluster takes only whole files, so videos are then scored here, after the rest."""
    here = [job for job in jobs if job.is_video or not run.cluster]
    there = [job for job in jobs if not job.is_video and run.cluster]
    for how, some in ((run, there), (replace(run, cluster=None), here)):
        if some:
            yield from how.results(table.expecting(some), table.count(some))


def _report_earlier(report: Report, run: Run, earlier: Sequence[_Job], *, redraw: bool) -> None:
    """The table holds no maps, so the earlier inputs that were flagged are scored again for their pictures."""
    asked: deque[Result] = deque()

    def flagged_inputs() -> Iterator[Input]:
        for job in earlier:
            results = {entry.frame: as_result(entry.rows) for entry in job.entries}
            flagged = {frame for frame, result in results.items() if redraw and result.verdict == "anomalous"}
            for frame, item in job.inputs(flagged.__contains__) if flagged else ():
                if frame in flagged:
                    asked.append(results.pop(frame))
                    yield item
            for result in results.values():
                report.write(result)

    for again in replace(run, cluster=None).results(flagged_inputs()):
        result = asked.popleft()
        # The table rules, should a file have changed in this very moment.
        is_same = again.verdict == result.verdict
        report.write(replace(again, path=result.path, score=result.score) if is_same else result)


def score_into(
    out: Path,
    found: Found,
    run: Run,
    illustrator: Illustrator,
    outputs: Outputs,
    *,
    resume: bool,
    protected: Sequence[Path],
    sinks: Sequence[Sink],
    frame_step: int = 1,
) -> Summary:
    """`protected` are the paths that the user named, which no output may replace. `sinks` get each new result too."""
    sources, frame_step = found.sources, checked_step(frame_step)
    kinds = [kind for kind in PICTURE_KINDS if getattr(outputs, kind)]
    if outputs.dicom_seg:
        check_installed()
    _refuse_to_overwrite(protected, out, kinds)
    check_folder(out)
    if not run.cluster:
        run.predictor.method.load()  # Missing weights must not cost an earlier run's results.
    record = {"model": run.predictor.fingerprint, "threshold": run.threshold, "together": run.together}
    record |= {name.replace("_", "-"): value for name, value in vars(outputs).items() if name != "report"}
    record["frame-step"] = frame_step
    with only_writer(out / TABLE):
        folder = RunFolder(out, record, with_report=outputs.report)
        others, kept = still_valid(folder.earlier_entries() if resume else [], sources)
        jobs = [
            _Job(source, is_video(source), [] if run.needs_whole_batch else own)
            for source, own in zip(sources, kept, strict=True)
        ]
        earlier = [replace(job, entries=list(job.entries)) for job in jobs if job.entries]
        table = _FolderSink(folder, PictureFiles(out, kinds, illustrator), frame_step, with_lines=outputs.jsonl)
        folder.start_from(others + [entry for job in earlier for entry in job.entries])

        report, stopped = Report(illustrator), False
        try:
            results = _results(run, table, [job for job in jobs if job.is_video or not job.entries])
            deliver(results, [table, *[report] * outputs.report, *sinks])
        except KeyboardInterrupt:
            stopped = True

        entries = others + [entry for job in jobs for entry in job.entries]
        if others or earlier or stopped or run.cluster:
            # In the inputs' order, and without half a row.
            folder.start_from(entries)
        if outputs.report:
            for entry in others:
                report.write(as_result(entry.rows))
            if earlier:
                _report_earlier(report, run, earlier, redraw=not stopped)
            report.save(out / REPORT)
    counts = Counter(as_result(entry.rows).verdict for entry in entries)
    return Summary(
        counts,
        found.passed_over,
        out / TABLE,
        out / REPORT if outputs.report else None,
        stopped,
    )
