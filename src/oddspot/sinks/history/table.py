"""Records as CSV: the columns of results.csv, and then the history's own."""

import json
from collections.abc import Iterable
from pathlib import Path

from oddspot.sinks.history.records import Record, time_text
from oddspot.sinks.table import COLUMNS, Row, as_csv, text_cell
from oddspot.support.files import replacing

TEXTS = ("station", "serial", "sha256", "model", "fingerprint", "version", "final_verdict")
OWN_COLUMNS = ["id", "time", *TEXTS, "overruled_at", "overruled_by", "overruled_why", "regions"]
HISTORY_COLUMNS = [*COLUMNS, *OWN_COLUMNS]


def _row(record: Record) -> Row:
    row = {name: record.cells.get(name, "") for name in COLUMNS}
    row |= {name: text_cell(getattr(record, name)) for name in TEXTS}
    row |= {"id": str(record.id), "time": time_text(record.time), "regions": json.dumps(record.details["regions"])}
    for last in record.overrulings[-1:]:
        row |= {"overruled_at": time_text(last.time)}
        row |= {"overruled_by": text_cell(last.who), "overruled_why": text_cell(last.why)}
    return row


def write_csv(records: Iterable[Record], path: Path) -> int:
    """Whole or not at all. Gives the number of rows."""
    count = 0
    with replacing(path) as draft, draft.open("wb") as stream:
        stream.write(as_csv([], header=True, columns=HISTORY_COLUMNS))
        for record in records:
            stream.write(as_csv([_row(record)], columns=HISTORY_COLUMNS))
            count += 1
    return count
