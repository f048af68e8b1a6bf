"""The files behind an input."""

import os
from collections.abc import Iterable
from pathlib import Path

from oddspot.images.inputs import Input, Source
from oddspot.runtime import is_live
from oddspot.sources.discovery import expand
from oddspot.support.files import digest_of


def source_of(item: Input | None) -> Source | None:
    """None for pixels in memory."""
    if isinstance(item, Source):
        return item
    return Source((Path(item),), os.fspath(item)) if isinstance(item, str | os.PathLike) else None


def content_digest(source: Source) -> str | None:
    """The SHA-256 of its files, or None if they cannot be read."""
    try:
        # Opening a pipe or a device could wait for ever.
        return digest_of(source.paths) if all(path.is_file() for path in source.paths) else None
    except OSError:
        return None


def is_live_source(items: Input | Iterable[Input]) -> bool:
    """Whether asking for the next input could wait, or have an effect."""
    return not isinstance(items, os.PathLike) and is_live(items)


def inputs_in(items: Input | Iterable[Input], except_for: Iterable[Input | None] = ()) -> Iterable[Input]:
    """`expand`, without some files. It gives a list where that takes nothing from a source that may be live."""
    unwanted = {os.path.realpath(source.paths[0]) for item in except_for if (source := source_of(item))}
    inputs = (
        item
        for item in expand(items)
        if not (unwanted and (source := source_of(item)) and os.path.realpath(source.paths[0]) in unwanted)
    )
    return inputs if is_live_source(items) else list(inputs)
