"""The command that measures accuracy."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from oddspot.cli import options
from oddspot.cli.terminal import printable, progress, say, say_table

Dataset = Annotated[Path, Argument(metavar="DATASET", help="A labelled set, or a folder of them.")]
COLUMNS = {
    "image_auroc": "Image AUROC",
    "image_ap": "AP",
    "image_f1": "F1",
    "pixel_auroc": "Pixel AUROC",
    "pixel_f1": "Pixel F1",
    "pro": "PRO",
    "false_alarms": "False alarms",
    "caught": "Caught",
}


def _print_table(rows: list[dict[str, Any]], *, with_spread: bool) -> None:
    def cell(row: dict[str, Any], metric: str) -> str:
        if metric not in row["mean"]:
            return "-"
        return f"{100 * row['mean'][metric]:.1f}" + (f" +-{100 * row['spread'][metric]:4.1f}" if with_spread else "")

    labels = [label for label in ("variant", "set", "shots", "bad_shots") if rows[0][label]]
    table = [[label.replace("_", " ").capitalize() for label in labels] + list(COLUMNS.values())]
    table += [[printable(row[label]) for label in labels] + [cell(row, metric) for metric in COLUMNS] for row in rows]
    say_table(table, text_columns=len(labels))


@options.with_settings()
def evaluate(
    variants: options.Variants,
    dataset: Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="Where evaluation.json goes.")],
    shots: Annotated[str, Option(metavar="1,2,4", help="How many references to draw; `all` takes every one.")] = "4",
    bad_shots: Annotated[
        str | None, Option(metavar="0,5,10", help="How many bad examples to take from the test set and learn from.")
    ] = None,
    bad_masks: Annotated[bool, Option("--bad-masks", help="Give those their masks, where the set has any.")] = False,
    seeds: Annotated[int, Option(min=1, metavar="N", help="How many draws.")] = 3,
    together: options.Together = False,
    device: options.Device = "auto",
) -> None:
    """Measure accuracy on labelled sets."""
    from oddspot.evaluation import protocol

    if together:
        variants = {label: variant | {"together": True} for label, variant in variants.items()}
    summary = protocol.evaluate(
        dataset,
        out,
        variants=variants,
        shots=shots.split(","),
        bad_shots=bad_shots.split(",") if bad_shots else (),
        bad_masks=bad_masks,
        seeds=seeds,
        device=device,
        progress=progress,
    )
    _print_table(summary, with_spread=seeds > 1)
    say(f"Percentages, over {seeds} draws. Every draw and its references: {out / protocol.RECORD}")
