from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from oddspot.cli import options
from oddspot.cli.terminal import counted, progress, say

if TYPE_CHECKING:
    from oddspot.detector import Detector

Good = Annotated[list[Path], Argument(metavar="GOOD...", help="Good images: files, or folders searched in depth.")]


def save_and_describe(detector: "Detector", path: Path) -> None:
    detector.save(path)
    say(f"Saved {path}: {counted(len(detector.model.references), 'reference')}, threshold {detector.threshold:.3f}.")
    say(detector.promise)
    smallest = detector.smallest_visible_defect
    say(f"It sees defects from about {smallest:.0f} px across; for smaller ones use --smallest-defect.")
    for name in detector.odd_references:
        say(f"Check {name}: it looks defective or unlike the other references, so it does not set the threshold.")


def fit(
    context: Context,
    good: Good,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.oddspot", help="The model file to write.")],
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
    """Learn what good looks like, and save a model."""
    from oddspot.detector import Detector

    detector = Detector(**options.settings_from(context), device=device, progress=progress)
    sources = options.sources_in(good)
    if ignore and ignore.is_file():
        # The mask often lies beside the references, and is not one of them.
        sources = [source for source in sources if source.paths[0].resolve() != ignore.resolve()]
    options.check_output(output, ".oddspot")
    save_and_describe(detector.fit(sources), output)


def add(
    model: Annotated[Path, Argument(metavar="MODEL")],
    good: Good,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Add good images to a model."""
    from oddspot.detector import Detector

    detector = Detector.load(model, backbone=backbone, device=device, progress=progress)
    save_and_describe(detector.add(options.sources_in(good)), model)
