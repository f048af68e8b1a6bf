"""The command that chooses a threshold on labelled parts."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.terminal import progress, say, say_table
from oddspot.support.words import counted

if TYPE_CHECKING:
    from oddspot.calibration.tuning import Rate, Tuning

MOST_ROWS = 12


def _cells(rate: "Rate") -> list[str]:
    low, high = rate.interval
    return [f"{rate.count} of {rate.total}", f"{rate.share:.1%} ({low:.0%} to {high:.0%})"]


def _print_table(tuning: "Tuning") -> None:
    from oddspot.support.sampling import evenly

    curve = tuning.curve()
    marks = {curve[index].threshold: "" for index in evenly(len(curve), MOST_ROWS)} | {tuning.before: "before"}
    marks |= {tuning.after: "set"} if tuning.after else {}
    rows = [["", "Threshold", "Bad passed", "(95% interval)", "Good rejected", "(95% interval)"]]
    for threshold, mark in sorted(marks.items()):
        point = tuning.at(threshold)
        rows.append([mark, f"{threshold:.3f}", *_cells(point.bad_passed), *_cells(point.good_rejected)])
    say_table(rows, text_columns=1)


def tune(
    model: options.Model,
    good: Annotated[list[Path], Option(metavar="PATH", help="Good parts that the model has not seen. May repeat.")],
    bad: Annotated[list[Path], Option(metavar="PATH", help="Bad parts that it has not seen. May repeat.")],
    catch: Annotated[float | None, Option(metavar="RATE", help="Set the threshold to catch this share.")] = None,
    false_alarms: Annotated[
        float | None, Option(metavar="RATE", help="Or set it to reject this share of good parts.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Where the plot goes (MODEL.tune.svg).")] = None,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Weigh bad parts passed against good parts rejected, and set the threshold."""
    from oddspot.detector import Detector

    plot = plot or model.with_suffix(".tune.svg")
    if catch is None and false_alarms is None:
        opened = nullcontext(Detector.load(model, backbone=backbone, device=device, progress=progress))
    else:
        opened = Detector.editing(model, backbone=backbone, device=device, progress=progress)  # type: ignore[assignment]
    with opened as detector:
        sides = options.sources_in(good), options.sources_in(bad)
        tuning = detector.tune(*sides, catch=catch, false_alarms=false_alarms, plot=plot)
    if tuning.already_learned:
        say(f"Left out {counted(len(tuning.already_learned), 'part')} that the model has learned from.")
    _print_table(tuning)
    if tuning.too_few:
        say(tuning.too_few)
    say(f"Plot: {plot}")
    if tuning.after:
        say(f"Saved {model} with threshold {tuning.after:.3f}.")
    else:
        say("The model is unchanged. Add --catch or --false-alarms to set its threshold.")
