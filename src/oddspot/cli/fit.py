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
    from oddspot.model.info import BadInfo

Good = Annotated[list[Path], Argument(metavar="GOOD...", help="Good images: files, or folders searched in depth.")]
Bad = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Bad examples. Subfolders name their types. May repeat.")
]
BadMasks = Annotated[Path | None, Option(metavar="DIR", help="Masks of their defects, named after the images.")]
MOST_NAMED = 10


def _describe_bad(bad: "list[BadInfo]") -> None:
    doubtful = [one.name for one in bad if one.doubtful]
    say(f"Without having seen them, it would have caught {len(bad) - len(doubtful)} of {len(bad)} bad examples.")
    if doubtful:
        more = f" and {len(doubtful) - MOST_NAMED} more" if len(doubtful) > MOST_NAMED else ""
        say(f"Check that these are bad, since they look like the good ones: {', '.join(doubtful[:MOST_NAMED])}{more}.")


def _describe(detector: "Detector", path: Path) -> None:
    info = detector.info()
    held = [counted(len(info.references), "reference")]
    held += [counted(count, noun) for count, noun in ((len(info.bad), "bad example"), (info.zones, "zone")) if count]
    say(f"Saved {path}: {', '.join(held)}, threshold {info.threshold:.3f}.")
    say(info.promise)
    say(f"The pose is {info.pose}: {info.pose_reason}.")
    smallest = info.smallest_visible_defect
    say(f"It sees defects from about {smallest:.0f} px across; for smaller ones use --smallest-defect.")
    for name in (one.name for one in info.references if one.odd):
        say(
            f"Check {name}: it looks defective or unlike the other references, so it is left out. "
            "If it is good, add more like it."
        )
    if info.bad:
        _describe_bad(info.bad)


@options.with_settings()
def fit(
    variants: options.Variants,
    good: Good,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.oddspot", help="The model file to write.")],
    bad: Bad = None,
    bad_masks: BadMasks = None,
    device: options.Device = "auto",
) -> None:
    """Learn what good looks like, and save a model."""
    from oddspot.detector import Detector

    detector = Detector(**options.only_variant(variants), device=device, progress=progress)
    sources = options.sources_in(good)
    check_output(output, ".oddspot")
    backup = detector.fit(sources, bad, bad_masks).save(output)
    _describe(detector, output)
    if backup:
        say(f"The model that was there is kept as {backup}.")


def add(
    model: options.Model,
    good: Annotated[list[Path] | None, Argument(metavar="[GOOD]...", help="Good images: files or folders.")] = None,
    bad: Bad = None,
    bad_masks: BadMasks = None,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Add good images or bad examples to a model."""
    from oddspot.detector import Detector

    with Detector.editing(model, backbone=backbone, device=device, progress=progress) as detector:
        detector.add(options.sources_in(good) if good else (), bad, bad_masks)
    _describe(detector, model)


def remove(
    model: options.Model,
    names: Annotated[list[str], Argument(metavar="NAME...", help="As `oddspot info` lists them, or their files.")],
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Take references or bad examples out of a model."""
    from oddspot.detector import Detector

    with Detector.editing(model, backbone=backbone, device=device, progress=progress) as detector:
        detector.remove(names)
    _describe(detector, model)
