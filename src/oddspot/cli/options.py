"""The options that several commands share. Those that shape a model are made from `Settings`."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from oddspot.cli.terminal import mention_passed_over
from oddspot.config import recipes
from oddspot.config.settings import Settings
from oddspot.errors import UsageError

if TYPE_CHECKING:
    from oddspot.images.inputs import Source

Model = Annotated[Path, Argument(metavar="MODEL")]
Weights = Annotated[
    Path | None, Option("--backbone", metavar="DIR", help="A folder with the model's weights, for use offline.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Together = Annotated[bool, Option("--together", help="Let the batch's images inform each other.")]
# `Detector`'s keywords under each label. There is one, "", unless a settings file holds several.
Variants = dict[str, recipes.Recipe]

KEYWORDS: dict[str, Any] = {
    one.name: Annotated[
        (one.type if one.type in (int, float, int | None, float | None) else str) | None,  # type: ignore[operator]
        Option(metavar=one.metadata["metavar"], help=one.metadata["description"]),
    ]
    for one in fields(Settings)
    if one.metadata
} | {
    "ignore": Annotated[Path | None, Option(metavar="MASK", help="An image that is white where nothing counts.")],
    "zones": Annotated[
        Path | None, Option(metavar="MASK", help="An image whose white blobs are inspected one by one.")
    ],
}
SETTINGS = KEYWORDS | {
    "adapter": Annotated[Path | None, Option(metavar="FILE", help="For remp-ad: a projection from train-adapter.")],
    "set": Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Switch or tune a part. May repeat.")],
    "settings": Annotated[
        list[str] | None, Option(metavar="FILE|NAME", help="A TOML file or a named recipe. May repeat.")
    ],
}


def _variants(given: dict[str, Any]) -> Variants:
    """Settings files in order, and then what the command line says."""
    options = dict(map(recipes.parse_option, given.get("set") or ()))
    options |= {"adapter": str(given["adapter"])} if given.get("adapter") else {}
    spoken = {name: given[name] for name in KEYWORDS if given.get(name) is not None}
    return recipes.combine(given.get("settings") or (), spoken | {"options": options})


def with_settings(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Shows a command's `variants` parameter to Typer as an option for each of these SETTINGS, or for all."""
    names = names or tuple(SETTINGS)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathering(**given: Any) -> None:
            command(variants=_variants({name: given.pop(name) for name in names}), **given)

        own = [one for one in inspect.signature(command).parameters.values() if one.name != "variants"]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=SETTINGS[name])
            for name in names
        ]
        gathering.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        gathering.__annotations__ = {one.name: one.annotation for one in (*own, *added)}
        return gathering

    return decorate


def only_variant(variants: Variants) -> recipes.Recipe:
    """`Detector`'s keywords, for a command that makes one model."""
    if len(variants) > 1:
        raise UsageError("these settings hold several variants, which only evaluate can run")
    return {key: value for key, value in next(iter(variants.values())).items() if key != "together"}


def sources_in(paths: list[Path]) -> "list[Source]":
    """The inputs in these files and folders. Says what it passed over."""
    from oddspot.sources.discovery import discover

    found = discover(paths)
    mention_passed_over(found.passed_over)
    return found.sources
