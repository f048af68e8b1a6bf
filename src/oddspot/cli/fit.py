"""The commands that make and change a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oddspot.cli import options
from oddspot.cli.terminal import progress, say
from oddspot.support.files import check_output
from oddspot.support.words import counted

if TYPE_CHECKING:
    from oddspot.detector import Detector

Good = Annotated[list[Path], Argument(metavar="GOOD...", help="Good images: files, or folders searched in depth.")]


def _describe(detector: "Detector", path: Path) -> None:
    say(f"Saved {path}: {counted(len(detector.model.references), 'reference')}, threshold {detector.threshold:.3f}.")
    say(detector.promise)
    smallest = detector.smallest_visible_defect
    say(f"It sees defects from about {smallest:.0f} px across; for smaller ones use --smallest-defect.")
    for name in detector.odd_references:
        say(f"Check {name}: it looks defective or unlike the other references, so it does not set the threshold.")


@options.with_settings()
def fit(
    variants: options.Variants,
    good: Good,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.oddspot", help="The model file to write.")],
    device: options.Device = "auto",
) -> None:
    """Learn what good looks like, and save a model."""
    from oddspot.detector import Detector

    detector = Detector(**options.only_variant(variants), device=device, progress=progress)
    sources = options.sources_in(good)
    check_output(output, ".oddspot")
    backup = detector.fit(sources).save(output)
    _describe(detector, output)
    if backup:
        say(f"The model that was there is kept as {backup}.")


def add(model: options.Model, good: Good, backbone: options.Weights = None, device: options.Device = "auto") -> None:
    """Add good images to a model."""
    from oddspot.detector import Detector

    with Detector.editing(model, backbone=backbone, device=device, progress=progress) as detector:
        detector.add(options.sources_in(good))
    _describe(detector, model)
