"""From what a user gave to settings that are checked and spelled out."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from oddspot.backbones.catalog import DINOV2_SMALL, SIGLIP_BASE
from oddspot.config.options import PRESETS, DefaultOptions, Options
from oddspot.config.paper_options import CcbOptions, MuscOptions, RempOptions
from oddspot.config.settings import Settings
from oddspot.errors import UsageError
from oddspot.images.scan import Span
from oddspot.images.transforms.windows import parse_window

OPTIONS: dict[str, type[Options]] = {
    "default": DefaultOptions,
    "remp-ad": RempOptions,
    "ccb-tsc": CcbOptions,
    "musc": MuscOptions,
}


@contextmanager
def _plain_errors(context: str = "") -> Iterator[None]:
    """Turns pydantic's report into one line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise UsageError(f"there is no setting {name!r}{context}") from None
        raise UsageError(f"{name} = {first['input']!r}: {first['msg'].lower()}") from None


@cache
def _validator() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


def checked(given: Mapping[str, Any]) -> Settings:
    """Settings from names and values, where None means the default. Raises `UsageError` at the first wrong one."""
    values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in given.items()
        if value is not None or name not in Settings.__dataclass_fields__
    }
    with _plain_errors():
        settings = _validator().validate_python(values)
    options_of(settings)
    window_of(settings)
    return settings


def options_of(settings: Settings) -> Options:
    """The method's defaults, under the preset, under the user's own choices."""
    preset = PRESETS[settings.preset] if settings.method == "default" else {}
    with _plain_errors(f" for method {settings.method}"):
        return OPTIONS[settings.method].model_validate(preset | settings.options)


def window_of(settings: Settings) -> Span | None:
    """The values that show as black and white, if the user chose a window."""
    return parse_window(settings.window) if settings.window else None


def backbone_names(settings: Settings) -> dict[str, str]:
    """The method's backbone for each role, `main` and perhaps `memory`, before the user's `backbone` is applied."""
    main = DINOV2_SMALL if settings.method == "default" else SIGLIP_BASE
    memory = getattr(options_of(settings), "memory_backbone", "same")
    return {"main": main} | ({} if memory == "same" else {"memory": memory})


def pinned(settings: Settings) -> Settings:
    """With every option spelled out, so that a saved model does not move with later defaults."""
    return replace(settings, options=options_of(settings).model_dump(mode="json"))
