import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from oddspot.cli import options
from oddspot.cli.terminal import printable, progress, say
from oddspot.config import recipes
from oddspot.errors import UsageError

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

    labels = [label for label in ("variant", "set", "shots") if rows[0][label]]
    table = [[label.title() for label in labels] + list(COLUMNS.values())]
    table += [[printable(row[label]) for label in labels] + [cell(row, metric) for metric in COLUMNS] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        pad = [str.ljust] * len(labels) + [str.rjust] * len(COLUMNS)
        say("  ".join(side(text, width) for side, text, width in zip(pad, line, widths, strict=True)))


def evaluate(
    context: Context,
    dataset: Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="Where evaluation.json goes.")],
    shots: Annotated[str, Option(metavar="1,2,4", help="How many references to draw; `all` takes every one.")] = "4",
    seeds: Annotated[int, Option(min=1, metavar="N", help="How many draws.")] = 3,
    together: options.Together = False,
    method: options.Method = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    object: options.Object = None,
    false_alarms: options.FalseAlarms = None,
    ignore: options.Ignore = None,
    smallest_defect: options.SmallestDefect = None,
    window: options.Window = None,
    adapter: options.Adapter = None,
    parts: options.Parts = None,
    settings: options.SettingsFiles = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
) -> None:
    """Measure accuracy on labelled sets."""
    from oddspot.detector import Detector
    from oddspot.evaluation import protocol
    from oddspot.evaluation.layouts import find_sets
    from oddspot.support.files import replacing

    counts = list(dict.fromkeys(count.strip() for count in shots.split(",")))
    if not all(re.fullmatch(r"all|[1-9][0-9]*", count) for count in counts):
        raise UsageError(f"--shots takes numbers from 1 up or `all`, with commas between, not {shots!r}")
    variants = options.variants_from(context)
    for variant in variants.values():
        Detector(**{key: value for key, value in variant.items() if key != "together"}, device=device)
    sets = find_sets(dataset)
    options.check_folder(out)
    runs = []
    for run in protocol.evaluate(sets, variants, counts, seeds, device, progress):
        runs.append(run)
        record = {"settings": variants, "summary": protocol.summarise(runs), "runs": [vars(run) for run in runs]}
        with replacing(out / "evaluation.json") as draft:
            draft.write_text(json.dumps(record, indent=1, default=str))
    _print_table(protocol.summarise(runs), with_spread=seeds > 1)
    say(f"Percentages, over {seeds} draws. Every draw and its references: {out / 'evaluation.json'}")


def train_adapter(
    context: Context,
    dataset: Dataset,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The adapter file to write.")],
    epochs: Annotated[int, Option(min=1, metavar="N", help="The paper takes 3 on MVTec AD and 15 on VisA.")] = 3,
    resume: Annotated[bool, Option("--resume", help="Carry on from the last epoch that FILE holds.")] = False,
    backbone: options.Backbone = None,
    object: options.Object = None,
    parts: options.Parts = None,
    settings: options.SettingsFiles = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
) -> None:
    """Train ReMP-AD's projection on other, labelled data."""
    from oddspot.detector import Detector
    from oddspot.evaluation import adapter_training
    from oddspot.evaluation.layouts import find_sets
    from oddspot.model.adapter_file import read_adapter

    detector = Detector(
        **recipes.merged({"method": "remp-ad"}, options.settings_from(context)), device=device, progress=progress
    )
    sets = find_sets(dataset)
    if output.exists():
        read_adapter(output)  # Nothing but an adapter is overwritten.
    options.check_folder(output.parent)
    for loss in adapter_training.train_adapter(detector, sets, output, epochs, resume=resume):
        say(f"Epoch saved, loss {loss:.4f}")
    say(f"Saved {output}. Use it with: oddspot fit --method remp-ad --adapter")
