"""The record of which files a run has finished, by their content. A resumed run trusts nothing else."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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

    def encoded(self) -> bytes:
        """One line of the journal."""
        return json.dumps(vars(self)).encode() + b"\n"


def real_files(source: Source) -> list[str]:
    """As an entry names them."""
    return [os.path.realpath(path) for path in source.paths]


def read_journal(path: Path) -> list[Entry]:
    """Every entry up to the place where a kill cut the file off."""
    entries = []
    with path.open("rb") as stream, suppress(ValueError, TypeError):
        for line in stream:
            entries.append(Entry(**json.loads(line)))
    return entries


def still_valid(entries: Sequence[Entry], sources: Sequence[Source]) -> tuple[list[Entry], list[Entry | None]]:
    """The entries of inputs that are not among `sources`, and each source's own entry if that still holds.

    It does not once the files have changed, and an error is always tried again.
    """
    files = [real_files(source) for source in sources] if entries else [[] for _ in sources]
    asked = {file for group in files for file in group}
    by_files: dict[tuple[str, ...], deque[Entry]] = defaultdict(deque)
    for entry in entries:
        by_files[tuple(entry.files)].append(entry)

    def own_entry(source: Source, group: list[str]) -> Entry | None:
        if not (waiting := by_files.get(tuple(group))):
            return None
        entry = waiting.popleft()
        return entry if entry.rows[-1]["verdict"] != "error" and entry.digest == content_digest(source) else None

    return [entry for entry in entries if asked.isdisjoint(entry.files)], list(map(own_entry, sources, files))
