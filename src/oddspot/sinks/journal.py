"""The record of which files a run has finished, by their content. A resumed run trusts nothing else."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from oddspot.images.inputs import Source
from oddspot.sinks.table import Row
from oddspot.sources.files import content_digest


@dataclass(frozen=True)
class Entry:
    """One finished input."""

    # Its files, with every link followed, so that the spelling of a folder does not matter.
    files: list[str]
    # Taken before the files were read: if they changed meanwhile, a resumed run scores them again.
    digest: str | None
    rows: list[Row]
    # Its line of results.jsonl, or nothing.
    line: str
    # Which of the files' inputs it is, if they hold several, and which frame, if they are a video.
    within: str = ""
    frame: int | None = None

    def encoded(self) -> bytes:
        """One line of the journal."""
        return json.dumps(vars(self)).encode() + b"\n"


def real_files(source: Source) -> list[str]:
    """As an entry names them."""
    return [os.path.realpath(path) for path in source.paths]


def place_within(source: Source) -> str:
    """Tells apart the inputs of one archive, or the volumes of one file."""
    return json.dumps([source.members, source.part]) if source.members or source.part is not None else ""


def read_journal(path: Path) -> list[Entry]:
    """Every entry up to the place where a kill cut the file off."""
    entries = []
    with path.open("rb") as stream, suppress(ValueError, TypeError):
        for line in stream:
            entries.append(Entry(**json.loads(line)))
    return entries


def digests() -> Callable[[Source], str | None]:
    """`content_digest`, which reads an archive once for all the inputs that follow each other in it."""
    of_paths = lru_cache(maxsize=1)(lambda paths: content_digest(Source(paths, "")))
    return lambda source: of_paths(source.paths)


def still_valid(entries: Sequence[Entry], sources: Sequence[Source]) -> tuple[list[Entry], list[list[Entry]]]:
    """The entries of inputs that are not among `sources`, and those of each source that still hold.

    None does once the files have changed, and an error is always tried again. Only a video has several.
    """
    if not entries:
        return [], [[] for _ in sources]
    files, digest_of = [real_files(source) for source in sources], digests()
    asked = {file for group in files for file in group}
    # A file that was named twice has two entries for each of its frames.
    by_input: dict[tuple[str, ...], dict[int | None, deque[Entry]]] = defaultdict(lambda: defaultdict(deque))
    for entry in entries:
        by_input[*entry.files, entry.within][entry.frame].append(entry)

    def own_entries(source: Source, group: list[str]) -> list[Entry]:
        own = [same.popleft() for same in by_input.get((*group, place_within(source)), {}).values() if same]
        return [entry for entry in own if entry.rows[-1]["verdict"] != "error" and entry.digest == digest_of(source)]

    return [entry for entry in entries if asked.isdisjoint(entry.files)], list(map(own_entries, sources, files))
