"""Finds new and changed files by looking, which also works on a share that sends no events."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from oddspot.sources.discovery import OUTPUT_MARKER
from oddspot.sources.live import Marks
from oddspot.sources.watched.versions import Stamp

# Each kind of look rests this many times as long as it took, so that a large folder cannot starve the scoring.
RESTS = 20
# The newest files are looked at every time, as a camera may use their names again.
RECENT_FILES, MARKS_AT_ONCE = 64, 500
# A folder's time may be this coarse, so a second change can leave it as it was.
COARSEST_SECONDS = 2.0

Changed = dict[str, Stamp]


@dataclass
class _Listing:
    modified: int = 0
    # When `modified` was first seen.
    noticed: float = 0.0
    # The hash of each file's stamp, which is all that it takes to see a change.
    files: dict[str, int] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


class Poller:
    """Looks in three ways: at the newest files, for new names in folders that have changed, and at every file."""

    def __init__(
        self, root: Path, marks: Marks, wants: Callable[[str], bool], on_folder: Callable[[str], None]
    ) -> None:
        self._root, self._marks, self._wants, self._on_folder = f"{root}{os.sep}", marks, wants, on_folder
        # By what the names of a folder's files start with: "" or "a/b/".
        self._listings: dict[str, _Listing] = {}
        self._recent: dict[str, None] = {}
        self._next_listing = self._next_sweep = 0.0
        self._faults: dict[str, str] = {}

    @property
    def fault(self) -> str | None:
        """Why a folder cannot be looked into, if one cannot."""
        return next(iter(self._faults.values()), None)

    def _changed_among(self, names: Iterable[str]) -> Iterator[tuple[str, Stamp]]:
        for name in names:
            prefix, slash, _ = name.rpartition("/")
            listing, stamp = self._listings.get(prefix + slash), Stamp.at(self._root + name)
            if listing and stamp and listing.files.get(name) != hash(stamp):
                listing.files[name] = hash(stamp)
                yield name, stamp

    def _list(self, prefix: str, listing: _Listing, *, sweep: bool) -> Changed:
        self._on_folder(prefix)
        files, folders = [], []
        with os.scandir(self._root + prefix) as entries:
            for entry in entries:
                name = prefix + entry.name
                # DirEntry.is_dir raises for a link that loops.
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                    files.append(name)
                elif not entry.name.startswith(".") and not os.path.lexists(f"{entry.path}/{OUTPUT_MARKER}"):
                    folders.append(f"{name}/")
        listing.folders = folders
        listing.files = {name: listing.files.get(name, 0) for name in files}
        unseen = files if sweep else (name for name in files if not listing.files[name])
        return dict(self._changed_among(filter(self._wants, unseen)))

    def _walk(self, *, sweep: bool) -> Changed:
        changed: Changed = {}
        faults, reached, seen, waiting = {}, set(), set(), [""]
        while waiting:
            listing = self._listings.setdefault(prefix := waiting.pop(), _Listing())
            try:
                status, now = os.stat(self._root + prefix), time.monotonic()  # noqa: PTH116
                if (place := (status.st_dev, status.st_ino or prefix)) in seen:
                    continue
                seen.add(place)
                if status.st_mtime_ns != listing.modified:
                    listing.modified, listing.noticed = status.st_mtime_ns, now
                if sweep or now < listing.noticed + COARSEST_SECONDS:
                    changed |= self._list(prefix, listing, sweep=sweep)
            except OSError as error:
                if not prefix or not isinstance(error, FileNotFoundError):
                    faults[prefix] = f"cannot look into {self._root}{prefix}: {error.strerror}"
                continue
            reached.add(prefix)
            waiting += listing.folders
        self._listings = {prefix: self._listings[prefix] for prefix in reached}
        self._faults = faults
        return changed

    def _unrecorded(self, changed: Changed) -> Changed:
        """Oldest first."""
        names = sorted(changed, key=lambda name: (changed[name].modified, name))
        self._recent = dict.fromkeys([*(name for name in self._recent if name not in changed), *names][-RECENT_FILES:])
        unrecorded = {}
        for start in range(0, len(names), MARKS_AT_ONCE):
            marks = self._marks.of(some := names[start : start + MARKS_AT_ONCE])
            for name in some:
                if not marks.get(name) or Stamp.in_mark(marks[name]) != changed[name]:
                    unrecorded[name] = changed[name]
        return unrecorded

    def look(self) -> Changed:
        """The files that have changed since the last look and are not on record as they are now, oldest first."""
        changed, start = dict(self._changed_among(self._recent)), time.monotonic()
        if start >= self._next_listing:
            is_first, sweep = not self._listings, start >= self._next_sweep
            changed |= self._walk(sweep=sweep)
            rested = start + (1 + RESTS) * (time.monotonic() - start)
            if sweep or is_first:
                self._next_sweep = rested
            else:
                self._next_listing = rested
        return self._unrecorded(changed)
