"""The options that several commands share, and how they combine with settings files."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from oddspot.cli.terminal import complain, counted
from oddspot.config import recipes
from oddspot.errors import UsageError

if TYPE_CHECKING:
    from oddspot.images.inputs import Source

Method = Annotated[str | None, Option(metavar="NAME", help="default, remp-ad, ccb-tsc or musc.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="fast, balanced (the default) or accurate.")]
Backbone = Annotated[str | None, Option(metavar="NAME|DIR", help="A Hugging Face model, or a folder that holds one.")]
Weights = Annotated[
    Path | None, Option("--backbone", metavar="DIR", help="A folder with the model's weights, for use offline.")
]
Object = Annotated[str | None, Option(metavar="TEXT", help='What the images show, such as "chest x-ray", for prompts.')]
FalseAlarms = Annotated[
    float | None, Option(metavar="RATE", help="The share of good images that may be flagged (0.05).")
]
Ignore = Annotated[Path | None, Option(metavar="MASK", help="An image of the same size, white where nothing counts.")]
SmallestDefect = Annotated[float | None, Option(metavar="PIXELS", help="Tile large images to see defects this small.")]
Window = Annotated[str | None, Option(metavar="NAME|C,W", help="lung, liver, brain, bone, or a centre and width.")]
Seed = Annotated[int | None, Option(metavar="N", help="For the methods that train (0).")]
Adapter = Annotated[Path | None, Option(metavar="FILE", help="For remp-ad: a projection from train-adapter.")]
Parts = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Switch or tune a part. May repeat.")]
SettingsFiles = Annotated[
    list[str] | None, Option(metavar="FILE|NAME", help="A TOML file or a named recipe. May repeat.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Together = Annotated[bool, Option("--together", help="Let the batch's images inform each other.")]


def variants_from(context: typer.Context) -> dict[str, recipes.Recipe]:
    """Settings files in order, and then what the command line says."""
    given: dict[str, Any] = context.params
    variants: dict[str, recipes.Recipe] = {"": {}}
    for name in given.get("settings") or ():
        variants = {
            f"{first} {second}".strip(): recipes.merged(earlier, later)
            for first, earlier in variants.items()
            for second, later in recipes.read_variants(name).items()
        }
    options = dict(map(recipes.parse_option, given.get("parts") or ()))
    options |= {"adapter": str(given["adapter"])} if given.get("adapter") else {}
    spoken = {
        key: value for key in (*recipes.KEYS, "ignore") if (value := given.get(key)) is not None and value is not False
    }
    return {label: recipes.merged(variant, spoken, {"options": options}) for label, variant in variants.items()}


def settings_from(context: typer.Context) -> recipes.Recipe:
    variants = variants_from(context)
    if len(variants) > 1:
        raise UsageError("these settings hold several variants, which only evaluate can run")
    return {key: value for key, value in variants.popitem()[1].items() if key != "together"}


def sources_in(paths: list[Path]) -> "list[Source]":
    from oddspot.sources.discovery import discover

    found = discover(paths)
    if found.dicom_without_picture:
        complain(f"Passed over {counted(found.dicom_without_picture, 'DICOM object')} with no picture.")
    return found.sources


def check_folder(folder: Path) -> None:
    """Fails before long work, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write to {folder}: {cause}") from error


def check_output(path: Path, ending: str) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file that ends in {ending}")
    if path.exists() and path.suffix != ending:
        raise UsageError(f"{path} exists and does not end in {ending}, so it is not overwritten")
    check_folder(path.parent)
