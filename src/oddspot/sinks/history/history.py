"""The public object."""

import json
import os
import socket
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING, Any, Self

from oddspot.errors import UsageError
from oddspot.sinks.history import bookmarks, pictures
from oddspot.sinks.history.bookmarks import Bookmark, Bookmarks
from oddspot.sinks.history.database import Database
from oddspot.sinks.history.filter import EVERYTHING, Filter, storable
from oddspot.sinks.history.records import Event, Hour, Overruling, Record, time_text
from oddspot.support.files import check_output, replacing

if TYPE_CHECKING:
    from oddspot.result import Result

PICTURE_MEGABYTES = 500
# Long answers are read a page at a time, so that memory stays flat and no writer waits.
PAGE, LARGEST_ID = 500, 2**63 - 1
RESULT_COLUMNS = ("path", "score", "threshold", "verdict", "reason", "error")
RECORD = """SELECT *, EXISTS (SELECT 1 FROM pictures WHERE record = records.id) AS has_picture,
    (SELECT json_group_array(json_array(id, time, verdict, who, why)) FROM overrulings WHERE record = records.id)
    AS overrulings FROM records"""


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("oddspot")


def _now() -> datetime:
    now = datetime.now().astimezone()
    # As it is written, so that a filter on a record's own time finds that record.
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


def _hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)


def _as_record(row: Row) -> Record:
    fields = dict(row)
    del fields["at"], fields["hour"], fields["final_verdict"]
    fields |= {name: json.loads(row[name]) for name in ("details", "cells")}
    fields["overrulings"] = tuple(
        Overruling(datetime.fromisoformat(time), *rest) for _, time, *rest in sorted(json.loads(row["overrulings"]))
    )
    fields |= {"time": datetime.fromisoformat(row["time"]), "has_picture": bool(row["has_picture"])}
    return Record(**fields)


class History:
    """A SQLite file with one record for each part. Any number of threads and processes may use it at once.

    It is a sink, and a context manager that closes it. Every method raises `HistoryError` if the file cannot be
    read or written, as on a full disk.

    Parameters
    ----------
    path : path
        On a local disk.
    station : str, optional
        The name that new records carry. By default, this machine's.
    picture_megabytes : float, default 500
        The budget for pictures of rejects. The oldest make room. With 0, none are kept.
    create : bool, default True
        Whether to make the file if it is missing.

    Examples
    --------
    >>> with History("line.sqlite") as history:
    ...     history.record(detector.predict("part.png"), serial="A-1042", fingerprint=detector.fingerprint)
    ...     history.last(20, Filter(verdict="anomalous"))
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        station: str | None = None,
        picture_megabytes: float = PICTURE_MEGABYTES,
        create: bool = True,
    ) -> None:
        if not 0 <= picture_megabytes < float("inf"):
            raise UsageError(f"the pictures' budget is 0 or more megabytes, not {picture_megabytes!r}")
        self.path, self.station = Path(path), storable(station) or socket.gethostname()
        self._budget = int(picture_megabytes * 10**6)
        self._database = Database(self.path, create=create)
        # With a record's id, it names that record among those of all histories.
        self.identity: str = self._database.read("SELECT history FROM about")[0][0]

    def record(
        self,
        result: "Result",
        *,
        serial: str | None = None,
        sha256: str | None = None,
        model: str | None = None,
        fingerprint: str | None = None,
        time: datetime | None = None,
        bookmark: Bookmark | None = None,
    ) -> Record:
        """Add one part. When this returns, the record survives a kill and a power cut.

        Parameters
        ----------
        result : Result
            Also one with an `error`.
        serial : str, optional
        sha256 : str, optional
            Of the bytes that were scored.
        model, fingerprint : str, optional
            The model's name, and `Detector.fingerprint`.
        time : datetime, optional
            By default, now.
        bookmark : Bookmark, optional
            A source's note of its progress, which is written with the record or not at all.

        Returns
        -------
        Record
        """
        from oddspot.sinks.table import rows_of

        details = result.to_dict()
        *_, cells = rows_of(result)
        row: dict[str, Any] = {name: details.pop(name) for name in RESULT_COLUMNS}
        row |= {"station": self.station, "serial": serial, "sha256": sha256, "final_verdict": result.verdict}
        row |= {"model": model, "fingerprint": fingerprint, "version": _version(), "details": json.dumps(details)}
        row["cells"] = json.dumps({name: cell for name, cell in cells.items() if cell})
        row = {name: storable(value) if isinstance(value, str) else value for name, value in row.items()}
        shown = pictures.pictures_of(result) if self._budget else None
        with self._database.writing() as connection:
            # Taken under the lock, so that times rise with ids.
            time = _now() if time is None else time if time.tzinfo else time.astimezone()
            row |= {"time": time_text(time), "at": time.timestamp(), "hour": int(_hour_of(time).timestamp())}
            insert = f"INSERT INTO records ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            number = connection.execute(insert, list(row.values())).lastrowid or 0
            if shown:
                pictures.keep(connection, number, shown, self._budget)
            if bookmark:
                bookmarks.put(connection, bookmark)
            return self.get(number)

    def write(self, result: "Result") -> None:
        """Add a result with nothing else known of it, as a sink does. `record` takes the serial and the model."""
        self.record(result)

    def overrule(self, id: int, verdict: str, *, who: str | None = None, why: str | None = None) -> Record:
        """Give a record another final verdict. The model's verdict and every earlier overruling stay on record.

        Parameters
        ----------
        id : int
        verdict : {"normal", "anomalous"}
        who, why : str, optional

        Returns
        -------
        Record

        Raises
        ------
        UsageError
            If there is no such record or verdict.
        """
        if verdict not in ("normal", "anomalous"):
            raise UsageError(f"a record is overruled as normal or anomalous, not as {verdict!r}")
        with self._database.writing() as connection:
            self.get(id)
            connection.execute(
                "INSERT INTO overrulings (record, time, verdict, who, why) VALUES (?, ?, ?, ?, ?)",
                [id, time_text(_now()), verdict, storable(who), storable(why)],
            )
            connection.execute("UPDATE records SET final_verdict = ? WHERE id = ?", [verdict, id])
            return self.get(id)

    def get(self, id: int) -> Record:
        """The record with this id. Raises `UsageError` if there is none."""
        if not (0 < id <= LARGEST_ID and (rows := self._database.read(f"{RECORD} WHERE id = ?", [id]))):
            raise UsageError(f"the history has no record {id}")
        return _as_record(rows[0])

    def picture(self, id: int, *, heatmap: bool = False) -> bytes | None:
        """A reject as the model saw it, as a JPEG, plain or under its heatmap. None if none is kept."""
        query = f"SELECT {'heatmap' if heatmap else 'picture'} FROM pictures WHERE record = ?"
        rows = self._database.read(query, [id]) if 0 < id <= LARGEST_ID else []
        return rows[0][0] if rows else None

    def _pages(self, start: str, where: Filter, after: int, count: int, *, newest_first: bool) -> Iterator[Row]:
        """Up to `count` rows of a query that `start`s with SELECT ... FROM records."""
        condition, values = where.condition()
        low, high = max(0, min(after, LARGEST_ID - 1)) + 1, self.last_id()
        if where.serial is None and (where.since is not None or where.until is not None):
            ends = f"SELECT min(id), max(id) FROM records INDEXED BY by_hour WHERE {condition}"
            [(first, last)] = self._database.read(ends, values)
            low, high = max(low, first or 0), last or 0
        index = "by_serial" if where.serial is not None else "by_verdict" if where.verdict else None
        query = f"""{start} {f"INDEXED BY {index}" if index else "NOT INDEXED"}
            WHERE id BETWEEN ? AND ? AND {condition} ORDER BY id {"DESC" if newest_first else ""} LIMIT ?"""
        while count > 0 and (page := self._database.read(query, [low, high, *values, min(count, PAGE)])):
            yield from page
            count = count - PAGE if len(page) == PAGE else 0
            low, high = (low, page[-1]["id"] - 1) if newest_first else (page[-1]["id"] + 1, high)

    def last_id(self) -> int:
        """The newest record's id, or 0 in an empty history."""
        return self._database.read("SELECT max(id) FROM records")[0][0] or 0

    def records(self, where: Filter = EVERYTHING, *, after: int = 0) -> Iterator[Record]:
        """The records that the filter chooses and whose id is above `after`, oldest first, in flat memory."""
        return map(_as_record, self._pages(RECORD, where, after, LARGEST_ID, newest_first=False))

    def following(self, id: int, count: int) -> list[Record]:
        """The first `count` records after this id, oldest first."""
        return list(map(_as_record, self._pages(RECORD, EVERYTHING, id, count, newest_first=False)))

    def last(self, count: int = 20, where: Filter = EVERYTHING, *, after: int = 0) -> list[Record]:
        """The last `count` records that the filter chooses and whose id is above `after`, newest first."""
        return list(map(_as_record, self._pages(RECORD, where, after, count, newest_first=True)))

    def trend(self, count: int = 500, where: Filter = EVERYTHING) -> list[dict[str, Any]]:
        """The id, time, score, threshold and verdict of the last `count` records, oldest first and ready for JSON.

        A part that could not be scored has None for its score and threshold.
        """
        start = "SELECT id, time, score, threshold, verdict FROM records"
        return list(map(dict, self._pages(start, where, 0, count, newest_first=True)))[::-1]

    def yield_by_hour(self, where: Filter = EVERYTHING) -> list[Hour]:
        """Each hour that had parts, oldest first."""
        condition, values = where.condition()
        query = f"""SELECT hour, final_verdict, parts, (SELECT time FROM records WHERE id = one) FROM (
            SELECT hour, final_verdict, count(*) AS parts, id AS one
            FROM records INDEXED BY {"by_hour" if where.serial is None else "by_serial"}
            WHERE {condition} GROUP BY hour, final_verdict)"""
        counts: dict[int, dict[str, int]] = defaultdict(dict)
        starts = {}
        for hour, verdict, parts, time in self._database.read(query, values):
            counts[hour][verdict], starts[hour] = parts, _hour_of(datetime.fromisoformat(time))
        return [Hour(starts[hour], **counts[hour]) for hour in sorted(counts)]

    def write_csv(self, path: str | os.PathLike[str], where: Filter = EVERYTHING) -> int:
        """Write a row for each record that the filter chooses, with results.csv's columns and more.

        Returns
        -------
        int
            How many.
        """
        from oddspot.sinks.history.table import write_csv

        return write_csv(self.records(where), self._output(path, ".csv"))

    def write_picture(self, id: int, path: str | os.PathLike[str], *, heatmap: bool = False) -> None:
        """Write `picture` to a file. Raises `UsageError` if none is kept."""
        if not (content := self.picture(self.get(id).id, heatmap=heatmap)):
            raise UsageError(f"record {id} has no picture: only rejects get one, and the oldest make room")
        with replacing(self._output(path, ".jpg")) as draft:
            draft.write_bytes(content)

    def _output(self, path: str | os.PathLike[str], ending: str) -> Path:
        if Path(path).resolve() == self.path.resolve():
            raise UsageError(f"{path} is the history itself; name another file")
        check_output(Path(path), ending)
        return Path(path)

    def note(self, kind: str, message: str) -> Event:
        """Add an event, such as a fault or a change of model."""
        event = Event(_now(), self.station, kind, message)
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO events (time, at, station, kind, message) VALUES (?, ?, ?, ?, ?)",
                [time_text(event.time), event.time.timestamp(), self.station, storable(kind), storable(message)],
            )
        return event

    def events(self, count: int = 20, where: Filter = EVERYTHING) -> list[Event]:
        """The last `count` events within the filter's times, newest first."""
        query = "SELECT time, station, kind, message FROM events WHERE at >= ? AND at < ? ORDER BY id DESC LIMIT ?"
        rows = self._database.read(query, [*where.span(), min(count, LARGEST_ID)])
        return [Event(datetime.fromisoformat(time), *rest) for time, *rest in rows]

    def bookmarks(self, owner: str) -> Bookmarks:
        """Where a source or a receiver keeps its place."""
        return Bookmarks(self._database, owner)

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
