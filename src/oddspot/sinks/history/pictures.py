"""The pictures of rejects, within a budget."""

from sqlite3 import Connection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddspot.result import Result

LONGEST_SIDE = 1024


def pictures_of(result: "Result") -> tuple[bytes, bytes] | None:
    """A reject as the model saw it, plain and under its heatmap. A volume shows its worst slice."""
    from oddspot.sinks.report.pictures import jpeg, overlay, shrunk

    if result.verdict != "anomalous" or not result.frames:
        return None
    worst = max(result.frames, key=lambda frame: frame.score)
    picture = shrunk(worst.shown.picture, LONGEST_SIDE)
    return jpeg(picture), jpeg(overlay(worst, picture))


def keep(connection: Connection, record: int, pictures: tuple[bytes, bytes], budget: int) -> None:
    """Drops the oldest pictures until these fit. SQLite uses their room again."""
    if (size := sum(map(len, pictures))) > budget:
        return
    total = connection.execute("SELECT picture_bytes FROM about").fetchone()[0] + size
    oldest = "SELECT record, length(picture) + length(heatmap) FROM pictures ORDER BY record LIMIT 1"
    while total > budget:
        # Someone may have emptied the table by hand.
        dropped, freed = connection.execute(oldest).fetchone() or (None, total - size)
        connection.execute("DELETE FROM pictures WHERE record = ?", [dropped])
        total -= freed
    connection.execute("INSERT INTO pictures VALUES (?, ?, ?)", [record, *pictures])
    connection.execute("UPDATE about SET picture_bytes = ?", [total])
