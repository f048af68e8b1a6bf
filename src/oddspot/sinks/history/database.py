"""Opens a history's file, and lets many threads share it."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oddspot.errors import OddspotError
from oddspot.sinks.history.schema import APPLICATION_ID, STEPS
from oddspot.support.files import check_folder

SECONDS_TO_WAIT_FOR_A_WRITER = 30
CAUSES = {
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR_WRITE": "the disk is full or has failed",
    "SQLITE_IOERR_SHMSIZE": "the disk is full or has failed",
    "SQLITE_NOTADB": "it is not an oddspot history",
    "SQLITE_CORRUPT": "it is damaged",
    "SQLITE_BUSY": "another program keeps it locked",
}


class HistoryError(OddspotError):
    """A history cannot be read or written: the disk is full, or the file is damaged, foreign or too new."""


class Database:
    """One connection. Every SQLite error leaves it as a `HistoryError`."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path, self._lock = path, threading.RLock()
        if create:
            check_folder(path.parent)
        elif not path.is_file():
            raise HistoryError(f"{path}: no such history")
        # SQLite wants to make two files beside the history, which an archive on a read-only disk does not allow.
        is_archived = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        address = f"{path.absolute().as_uri()}?{'immutable=1' if is_archived else 'mode=rwc'}"
        with self._explaining("open"):
            self._connection = sqlite3.connect(
                address, SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None, check_same_thread=False, uri=True
            )
        self._connection.row_factory = sqlite3.Row
        try:
            self._bring_up_to_date(create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = CAUSES.get(getattr(error, "sqlite_errorname", ""), error)
            raise HistoryError(f"cannot {verb} the history {self.path}: {cause}") from error

    def _version(self, create: bool) -> int:
        [(application, version, tables)] = self.read(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if application != APPLICATION_ID and (tables or not create):
            raise HistoryError(f"{self.path} is not an oddspot history")
        if version > len(STEPS):
            raise HistoryError(f"{self.path} was written by a newer oddspot; upgrade to open it")
        return int(version)

    def _bring_up_to_date(self, create: bool) -> None:
        if self._version(create) == len(STEPS):
            return
        with self._explaining("write"):
            # With a write-ahead log, no reader holds up the station.
            self._connection.execute("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            # Asked again, as another process may have come first.
            for step in STEPS[self._version(create) :]:
                for statement in step:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(STEPS)}")

    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """Every row of the answer."""
        with self._lock, self._explaining("read"):
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """One transaction. When the block ends it survives a kill and, if `durable`, a power cut."""
        with self._lock, self._explaining("write"), self._connection as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        """The last to close leaves the history as one file."""
        with self._lock:
            self._connection.close()
