"""Moves recorded files out of a watched folder, when that is asked for."""

import os
import shutil
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.sources.watched.versions import Stamp, Version
from oddspot.support.files import check_folder


class Mover:
    """Sorts files into a folder for each verdict. After a failure the file stays, and `fault` says why."""

    def __init__(self, watched: Path, target: Path) -> None:
        if target.resolve().is_relative_to(watched.resolve()):
            raise UsageError(f"{target} lies in the watched folder, so its files would be scored again")
        check_folder(target)
        self._watched, self._target = watched, target
        self.fault: str | None = None

    def move(self, version: Version, id: int, verdict: str) -> None:
        """Unless the file already holds the next part. The id keeps a reused name from replacing an earlier file."""
        path, target = self._watched / version.name, self._target / verdict / f"{id}-{version.file_name}"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(target):
                raise FileExistsError(0, f"{target} exists")
            if Stamp.at(path) == version.stamp:
                shutil.move(path, target)
            self.fault = None
        except OSError as error:
            self.fault = f"cannot move files to {self._target}: {error.strerror}"
