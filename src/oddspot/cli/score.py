"""The command that checks files against a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddspot.cli import options
from oddspot.cli.terminal import complain, mention_passed_over, progress, say
from oddspot.support.words import counted

if TYPE_CHECKING:
    from oddspot.result import Result

MOST_ERRORS_SHOWN = 20


class ErrorLines:
    """A sink that shows the first errors as they happen."""

    def __init__(self) -> None:
        self._shown = 0

    def write(self, result: "Result") -> None:
        if result.error and self._shown < MOST_ERRORS_SHOWN:
            complain(f"{result.path}: {result.error}")
            self._shown += 1

    def close(self) -> None:
        pass


def score(
    model: options.Model,
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Files, or folders searched in depth.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where results.csv and report.html go.")],
    no_report: Annotated[bool, Option("--no-report", help="Write no report.html.")] = False,
    together: options.Together = False,
    threshold: Annotated[float | None, Option(metavar="X", help="Use this threshold, not the model's.")] = None,
    frame_step: Annotated[int, Option(min=1, metavar="N", help="Of a video, score every Nth frame.")] = 1,
    jsonl: Annotated[bool, Option("--jsonl", help="Also write results.jsonl, with the regions.")] = False,
    heatmaps: Annotated[bool, Option("--heatmaps", help="Write each image with its heatmap.")] = False,
    masks: Annotated[bool, Option("--masks", help="Write each image's mask.")] = False,
    maps: Annotated[bool, Option("--maps", help="Write each raw map; for a scan, as NIfTI.")] = False,
    dicom_seg: Annotated[
        bool, Option("--dicom-seg", help="Write DICOM masks as DICOM SEG, which holds the patient's identity.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Carry on with the results that DIR holds.")] = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")] = None,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Check images against a model."""
    from oddspot import Detector, Outputs

    summary = Detector.load(model, backbone=backbone, device=device, progress=progress).score(
        images,
        out,
        outputs=Outputs(
            report=not no_report, jsonl=jsonl, heatmaps=heatmaps, masks=masks, maps=maps, dicom_seg=dicom_seg
        ),
        together=together,
        threshold=threshold,
        frame_step=frame_step,
        resume=resume,
        ray=ray,
        sinks=[ErrorLines()],
    )
    if summary.stopped:
        complain(f"Stopped. The rows so far are in {summary.table}; add --resume to carry on.")
    mention_passed_over(summary.passed_over)
    counts = summary.counts
    failed = f", {counts['error']:,} could not be scored" if counts["error"] else ""
    say(f"{counted(counts.total(), 'input')}: {counts['anomalous']:,} anomalous, {counts['normal']:,} normal{failed}.")
    say(f"Results: {summary.table}")
    if summary.report:
        say(f"Report: {summary.report}")
    raise Exit(130 if summary.stopped else int(counts["error"] > 0))
