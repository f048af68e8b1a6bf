"""Settings files, the user's own or those that ship here under a name."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from oddspot.config.settings import Settings
from oddspot.errors import UsageError

KEYS = (*(one.name for one in fields(Settings)), "together")
Recipe = dict[str, Any]


def names() -> list[str]:
    """The recipes that ship with oddspot."""
    return sorted(file.stem for file in Path(__file__).parent.glob("*.toml"))


def merged(*layers: Mapping[str, Any]) -> Recipe:
    """Later layers win, option by option."""
    options = {name: value for layer in layers for name, value in layer.get("options", {}).items()}
    return {name: value for layer in layers for name, value in layer.items()} | {"options": options}


def _checked(table: Any, name: str) -> Recipe:
    if not isinstance(table, dict) or not isinstance(table.get("options", {}), dict):
        raise UsageError(f"{name}: options and each variant must be tables")
    if unknown := [key for key in table if key not in KEYS]:
        raise UsageError(f"{name}: there is no setting {unknown[0]!r}; a method's parts go under [options]")
    if not isinstance(table.get("together", False), bool):
        raise UsageError(f"{name}: together is true or false, without quotes")
    return table


def read_variants(name: str) -> dict[str, Recipe]:
    """The file's settings under each of its variants. A file without variants has one, named ""."""
    path = Path(__file__).with_name(f"{name}.toml") if name in names() else Path(name)
    if not path.is_file():
        raise UsageError(f"{name} is neither a settings file nor one of {', '.join(names())}")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{name} is not TOML in UTF-8: {error}") from error
    variants = table.pop("variants", None) or {"": {}}
    if not isinstance(variants, dict):
        raise UsageError(f"{name}: write each variant as a table, [variants.NAME]")
    return {label: merged(_checked(table, name), _checked(variant, name)) for label, variant in variants.items()}


def combine(files: Iterable[str], last: Mapping[str, Any]) -> dict[str, Recipe]:
    """Each combination of the files' variants, by its label. Later files win, and then `last`."""
    variants: dict[str, Recipe] = {"": {}}
    for name in files:
        variants = {
            f"{first} {second}".strip(): merged(earlier, later)
            for first, earlier in variants.items()
            for second, later in read_variants(name).items()
        }
    return {label: merged(variant, last) for label, variant in variants.items()}


def parse_option(text: str) -> tuple[str, Any]:
    """`name=value`, where the value is TOML or else plain text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, not {text!r}")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value
