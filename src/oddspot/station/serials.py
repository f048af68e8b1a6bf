"""A part's serial, from its file's name."""

import re
from pathlib import PurePath

from oddspot.errors import UsageError


class SerialPattern:
    """A regular expression's group `serial`, else its first group, else its match. Without one, the name's stem."""

    def __init__(self, pattern: str | None) -> None:
        try:
            self._pattern = None if pattern is None else re.compile(pattern)
        except re.error as error:
            raise UsageError(f"the serial's pattern {pattern!r} is no regular expression: {error}") from error

    def serial_of(self, file_name: str | None) -> str | None:
        """None if the pattern is not found in it."""
        if file_name is None:
            return None
        if self._pattern is None:
            return PurePath(file_name.removesuffix(".gz")).stem
        group = self._pattern.groupindex.get("serial", min(1, self._pattern.groups))
        return found[group] if (found := self._pattern.search(file_name)) else None
