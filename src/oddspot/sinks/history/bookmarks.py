"""How far each source has been recorded, and how far each receiver has been told."""

import os
from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import NamedTuple

from oddspot.sinks.history.database import Database


class Bookmark(NamedTuple):
    """Such as a watched folder, the name of a file in it, and the state in which that file was recorded."""

    owner: str
    name: str
    value: str


def put(connection: Connection, bookmark: Bookmark) -> None:
    """Within the caller's transaction."""
    owner, name, value = bookmark
    connection.execute("REPLACE INTO bookmarks VALUES (?, ?, ?)", [os.fsencode(owner), os.fsencode(name), value])


class Bookmarks:
    """One owner's. A power cut may undo the last changes made here, which then only repeats work."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self.owner = database, owner

    def get(self, name: str) -> str | None:
        """Its value, if it has one."""
        return self.of([name]).get(name)

    def of(self, names: Iterable[str]) -> dict[str, str]:
        """The values of those that have one, for up to 900 names."""
        keys = list(map(os.fsencode, names))
        query = f"SELECT name, value FROM bookmarks WHERE owner = ? AND name IN ({','.join('?' * len(keys))})"
        return {
            os.fsdecode(name): value for name, value in self._database.read(query, [os.fsencode(self.owner), *keys])
        }

    def update(self, values: Mapping[str, str]) -> None:
        """Sets these, all or none."""
        with self._database.writing(durable=False) as connection:
            for name, value in values.items():
                put(connection, Bookmark(self.owner, name, value))
