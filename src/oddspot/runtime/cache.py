"""Where converted graphs are kept between runs. Nothing in it comes from a user's images.

A graph's folder is `graphs/KEY/SOURCE`, where SOURCE is a digest of the source files that were traced into it, and
`source.txt` lists those files. So releases share one cache, and a change to other files costs no conversion.
"""

import contextlib
import hashlib
import os
import time
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from oddspot.support.files import replacing

PACKAGE = Path(__file__).parent.parent
SOURCE_LIST = "source.txt"
STARTED = time.time()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _source_digest(names: Iterable[str]) -> str:
    return _digest(str([(name, hashlib.sha256((PACKAGE / name).read_bytes()).hexdigest()) for name in names]))


def _key_folder(key: str) -> Path:
    return Path(os.environ.get("ODDSPOT_CACHE") or user_cache_path("oddspot")) / "graphs" / _digest(key)


@dataclass(frozen=True)
class CacheEntry:
    """One graph's folder. A cache that is damaged, read-only or full costs only time."""

    folder: Path

    @classmethod
    def find(cls, key: str) -> Self | None:
        """The entry for `key` whose source files are still as they were, if there is one."""
        for folder in sorted(_key_folder(key).glob("*")):
            with contextlib.suppress(OSError, ValueError):
                if _source_digest((folder / SOURCE_LIST).read_text("utf-8").splitlines()) == folder.name:
                    return cls(folder)
        return None

    @classmethod
    def create(cls, key: str, source: Iterable[Path]) -> Self | None:
        """The entry for a graph just made from these files, or None if it cannot be kept."""
        names = sorted(file.relative_to(PACKAGE).as_posix() for file in source)
        with contextlib.suppress(OSError):
            folder = _key_folder(key) / _source_digest(names)
            # After an upgrade under a running process, the files on disk are not the code that was traced.
            if not any(STARTED < (PACKAGE / name).stat().st_mtime <= time.time() for name in names):
                with replacing(folder / SOURCE_LIST) as draft:
                    draft.write_text("\n".join(names), "utf-8")
                return cls(folder)
        return None

    def _file(self, name: str) -> Path:
        return self.folder / f"{_digest(name)}.zip"

    def _label(self, name: str) -> bytes:
        return f"{self.folder.parent.name} {self.folder.name} {name}".encode()

    def read(self, name: str, parts: Iterable[str]) -> list[bytes] | None:
        """What `write` stored, or None if it is missing or not exactly that: a zip file has checksums."""
        # zipfile raises errors of many kinds, according to where the damage is.
        with contextlib.suppress(Exception), zipfile.ZipFile(self._file(name)) as archive:
            if archive.comment == self._label(name):
                return [archive.read(part) for part in parts]
        return None

    def write(self, name: str, parts: Mapping[str, bytes]) -> bool:
        """Stores the parts under `name`, all or none, and says whether that worked."""
        with contextlib.suppress(OSError):
            with replacing(self._file(name)) as draft, zipfile.ZipFile(draft, "w") as archive:
                archive.comment = self._label(name)
                for part, content in parts.items():
                    archive.writestr(part, content)
            return True
        return False
