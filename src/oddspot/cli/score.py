from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddspot.cli import options
from oddspot.cli.terminal import complain, counted, progress, say
from oddspot.errors import UsageError

if TYPE_CHECKING:
    from oddspot.detector import Detector
    from oddspot.images.inputs import Source
    from oddspot.sinks.report.report import Report
    from oddspot.sinks.table import Row

MOST_ERRORS_SHOWN, MOST_REDRAWN = 20, 100


def _not_yet_done(sources: "list[Source]", finished: "list[Row]") -> list[bool]:
    from oddspot.sinks.table import path_cell

    done, wanted = Counter(row["path"] for row in finished), []
    for source in sources:
        done[path_cell(source.name)] -= 1
        wanted.append(done[path_cell(source.name)] < 0)
    return wanted


def _report_earlier(
    report: "Report", detector: "Detector", rows: "list[Row]", sources: "list[Source]", threshold: float | None
) -> None:
    """The table holds no maps, so the worst of a resumed run's earlier inputs are scored again for their pictures."""
    from oddspot.sinks.table import as_result, path_cell

    by_path: dict[str | None, Source] = {path_cell(source.name): source for source in sources}
    results = list(map(as_result, rows))
    flagged = [result for result in results if result.verdict == "anomalous" and result.path in by_path]
    worst = {result.path for result in sorted(flagged, key=lambda result: -result.score)[:MOST_REDRAWN]}
    for result in results:
        if result.path in worst:
            again = next(detector.predict_many([by_path[result.path]], threshold=threshold))
            result = result if again.error else again
        report.add(result)


def score(
    model: Annotated[Path, Argument(metavar="MODEL")],
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Files, or folders searched in depth.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where results.csv and report.html go.")],
    no_report: Annotated[bool, Option("--no-report", help="Write no report.html.")] = False,
    together: options.Together = False,
    threshold: Annotated[float | None, Option(metavar="X", help="Use this threshold, not the model's.")] = None,
    jsonl: Annotated[bool, Option("--jsonl", help="Also write results.jsonl, with the regions.")] = False,
    heatmaps: Annotated[bool, Option("--heatmaps", help="Write each image with its heatmap.")] = False,
    masks: Annotated[bool, Option("--masks", help="Write each image's mask.")] = False,
    maps: Annotated[bool, Option("--maps", help="Write each raw map; for a scan, as NIfTI.")] = False,
    resume: Annotated[bool, Option("--resume", help="Carry on with the results that DIR holds.")] = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")] = None,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Check images against a model."""
    from oddspot.detector import Detector, checked_threshold
    from oddspot.model.file import fingerprint
    from oddspot.sinks.picture_files import PictureFiles
    from oddspot.sinks.report.report import Report
    from oddspot.sinks.run_folder import LINES, REPORT, TABLE, RunFolder

    threshold = None if threshold is None else checked_threshold(threshold)
    detector = Detector.load(model, backbone=backbone, device=device, progress=progress)
    predictor, sources = detector.predictor, options.sources_in(images)
    kinds = {"heatmaps": heatmaps, "masks": masks, "maps": maps}
    targets = {(out / name).resolve() for name in (TABLE, LINES, REPORT, *(kind for kind in kinds if kinds[kind]))}
    if clash := next((path for path in (model, *images) if targets & {path.resolve(), *path.resolve().parents}), None):
        raise UsageError(f"{clash} is an input, and this run would write over it; choose another --out")
    options.check_folder(out)
    if not ray:
        predictor.method.load()  # Missing weights must not cost an earlier run's results.
    pictures = PictureFiles(out, [kind for kind in kinds if kinds[kind]], predictor)
    record = {
        "model": fingerprint(detector.model),
        "threshold": threshold,
        "together": together,
        "jsonl": jsonl,
    } | kinds
    folder, report = RunFolder(out, record, resume=resume), Report(detector)
    counts = Counter(row["verdict"] for row in folder.finished)

    wanted = _not_yet_done(sources, folder.finished)
    # A batch whose images inform each other is scored whole again, and only its missing rows are written.
    whole_batch = together or predictor.method.uses_tsc(together)
    work = [(source, is_new) for source, is_new in zip(sources, wanted, strict=True) if is_new or whole_batch]
    if not no_report and not whole_batch:
        _report_earlier(report, detector, folder.finished, sources, threshold)
    inputs, keep = [source for source, _ in work], together and predictor.method.takes_members
    if ray and inputs:
        from oddspot.pipeline.cluster import studies_on_ray

        studies = studies_on_ray(ray, model, inputs, backbone, device, keep_features=keep)
    else:
        studies = predictor.studies(inputs, keep_features=keep)

    status = 0
    try:
        results = detector.conclude(progress(studies, "Scoring", len(inputs)), together=together, threshold=threshold)
        for (source, is_new), result in zip(work, results, strict=True):
            if is_new:
                folder.append(result, pictures.write(source, result))
                counts[result.verdict] += 1
            if result.error and counts["error"] <= MOST_ERRORS_SHOWN:
                complain(f"{result.path}: {result.error}")
            if not no_report:
                report.add(result)
    except KeyboardInterrupt:
        complain(f"Stopped. The rows so far are in {out / TABLE}; add --resume to carry on.")
        status = 130
    failed = f", {counts['error']:,} could not be scored" if counts["error"] else ""
    say(f"{counted(counts.total(), 'input')}: {counts['anomalous']:,} anomalous, {counts['normal']:,} normal{failed}.")
    say(f"Results: {out / TABLE}")
    if not no_report:
        report.write(out / REPORT)
        say(f"Report: {out / REPORT}")
    raise Exit(status or int(counts["error"] > 0))
