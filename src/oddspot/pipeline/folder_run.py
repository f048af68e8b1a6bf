"""Scores files into an output folder, and carries on where an earlier run stopped."""

import json
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.images.inputs import Source
from oddspot.pipeline.run import Run, deliver
from oddspot.result import Result, Verdict
from oddspot.sinks.base import Illustrator, Sink
from oddspot.sinks.journal import Entry, real_files, still_valid
from oddspot.sinks.picture_files import PictureFiles
from oddspot.sinks.report.report import Report
from oddspot.sinks.run_folder import LINES, REPORT, TABLE, RunFolder
from oddspot.sinks.table import as_result, rows_of
from oddspot.sources.discovery import Found
from oddspot.sources.files import content_digest
from oddspot.support.files import check_folder, only_writer

PICTURE_KINDS = ("heatmaps", "masks", "maps")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What a run writes beside results.csv."""

    report: bool = True
    jsonl: bool = False
    heatmaps: bool = False
    masks: bool = False
    maps: bool = False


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


class _FolderSink:
    """Writes each new result's pictures, and then its rows."""

    def __init__(self, folder: RunFolder, pictures: PictureFiles, *, with_lines: bool) -> None:
        self._folder, self._pictures, self._with_lines = folder, pictures, with_lines
        self._waiting: deque[tuple[Source, str | None]] = deque()
        self.entries: list[Entry] = []

    def expecting(self, sources: Sequence[Source]) -> Iterator[Source]:
        """Passes the sources on, and notes each one's content before it is read."""
        for source in sources:
            self._waiting.append((source, content_digest(source)))
            yield source

    def write(self, result: Result) -> None:
        source, digest = self._waiting.popleft()
        files = self._pictures.write(result)
        line = json.dumps(result.to_dict() | {"files": files}) + "\n" if self._with_lines else ""
        self._folder.append(entry := Entry(real_files(source), digest, list(rows_of(result)), line))
        self.entries.append(entry)

    def close(self) -> None:
        pass


def _report_earlier(report: Report, run: Run, earlier: Sequence[tuple[Source | None, Entry]], *, redraw: bool) -> None:
    """The table holds no maps, so the earlier inputs that were flagged are scored again for their pictures."""
    flagged = []
    for source, entry in earlier:
        result = as_result(entry.rows)
        if redraw and source and result.verdict == "anomalous":
            flagged.append((source, result))
        else:
            report.write(result)
    fresh = replace(run, cluster=None).results([source for source, _ in flagged])
    for (_, result), again in zip(flagged, fresh, strict=True):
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
) -> Summary:
    """`protected` are the paths that the user named, which no output may replace. `sinks` get each new result too."""
    sources = found.sources
    kinds = [kind for kind in PICTURE_KINDS if getattr(outputs, kind)]
    _refuse_to_overwrite(protected, out, kinds)
    check_folder(out)
    if not run.cluster:
        run.predictor.method.load()  # Missing weights must not cost an earlier run's results.
    record = {"model": run.predictor.fingerprint, "threshold": run.threshold, "together": run.together}
    record |= {name: value for name, value in vars(outputs).items() if name != "report"}
    with only_writer(out / TABLE):
        folder = RunFolder(out, record, with_report=outputs.report)
        others, kept = still_valid(folder.earlier_entries() if resume else [], sources)
        if run.needs_whole_batch:
            kept = [None] * len(sources)
        table = _FolderSink(folder, PictureFiles(out, kinds, illustrator), with_lines=outputs.jsonl)
        earlier: list[tuple[Source | None, Entry]] = [(None, entry) for entry in others]
        earlier += [(source, entry) for source, entry in zip(sources, kept, strict=True) if entry]
        folder.start_from([entry for _, entry in earlier])

        report, stopped = Report(illustrator), False
        waiting = [source for source, entry in zip(sources, kept, strict=True) if not entry]
        try:
            results = run.results(table.expecting(waiting), len(waiting))
            deliver(results, [table, *[report] * outputs.report, *sinks])
        except KeyboardInterrupt:
            stopped = True

        new = iter(table.entries)
        entries = others + [entry for own in kept if (entry := own or next(new, None))]
        if earlier or stopped:
            # In the inputs' order, and without half a row.
            folder.start_from(entries)
        if outputs.report:
            _report_earlier(report, run, earlier, redraw=not stopped)
            report.save(out / REPORT)
    counts = Counter(as_result(entry.rows).verdict for entry in entries)
    return Summary(
        counts,
        +Counter({"DICOM object with no picture": found.dicom_without_picture}),
        out / TABLE,
        out / REPORT if outputs.report else None,
        stopped,
    )
