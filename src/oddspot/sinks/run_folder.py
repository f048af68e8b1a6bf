"""An output folder that holds whole rows at every moment, so that a killed run can carry on."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oddspot.errors import UsageError
from oddspot.sinks.journal import Entry, read_journal
from oddspot.sinks.table import COLUMNS, as_csv
from oddspot.support.files import replacing

TABLE, LINES, REPORT = "results.csv", "results.jsonl", "report.html"
RECORD, JOURNAL = ".oddspot-run.json", ".oddspot-run.jsonl"
# Every release has written these columns first, and any later ones in the order of COLUMNS.
FIRST_COLUMNS = 9


def _is_our_table(head: bytes) -> bool:
    columns = head.partition(b"\r\n")[0].decode(errors="replace").split(",")
    return len(columns) >= FIRST_COLUMNS and columns == COLUMNS[: len(columns)]


IS_OURS: dict[str, Callable[[bytes], bool]] = {
    TABLE: _is_our_table,
    LINES: lambda head: head.startswith(b'{"path": ') and b', "p_value": ' in head and b', "verdict": ' in head,
    REPORT: lambda head: " · oddspot</title>".encode() in head,
}


def is_foreign(path: Path) -> bool:
    """Whether something other than oddspot's own output, by its content, has one of the three names."""
    if not path.is_file():
        return path.exists()
    with path.open("rb") as stream:
        head = stream.read(2**16)
    return bool(head) and not IS_OURS[path.name](head)


class RunFolder:
    """`record` says how results are made. Only a run with an equal record may add to them."""

    def __init__(self, out: Path, record: Mapping[str, Any], *, with_report: bool) -> None:
        self.out, self._record = out, record
        self._written = [TABLE, *[LINES] * record["jsonl"]]
        for name in (*self._written, *[REPORT] * with_report):
            if is_foreign(out / name):
                raise UsageError(f"{out / name} is not as oddspot wrote it, so it is kept; choose another --out")

    def earlier_entries(self) -> list[Entry]:
        """What the folder's last run finished. Raises `UsageError` if that run was not like this one."""
        if not (self.out / RECORD).exists() or not (self.out / TABLE).exists():
            return []
        earlier = json.loads((self.out / RECORD).read_bytes())
        entries = read_journal(self.out / JOURNAL) if (self.out / JOURNAL).exists() else None
        changed = [name for name, value in self._record.items() if earlier.get(name) != value]
        if changed and entries != []:
            what = "by another model or release" if changed[0] == "model" else f"with another choice of --{changed[0]}"
            raise UsageError(f"the results in {self.out} were made {what}, so they cannot be resumed")
        return entries or []

    def start_from(self, entries: Sequence[Entry]) -> None:
        """Makes the folder hold these inputs and no others."""
        # These would describe an earlier run.
        for name in {REPORT, LINES}.difference(self._written):
            if (self.out / RECORD).exists() and not is_foreign(self.out / name):
                (self.out / name).unlink(missing_ok=True)
        contents = {
            JOURNAL: b"".join(entry.encoded() for entry in entries),
            TABLE: as_csv((row for entry in entries for row in entry.rows), header=True),
            LINES: "".join(entry.line for entry in entries).encode(),
            RECORD: json.dumps(self._record).encode(),
        }
        # The record comes last, so that it never vouches for another model's rows.
        for name in (JOURNAL, *self._written, RECORD):
            with replacing(self.out / name) as draft:
                draft.write_bytes(contents[name])

    def append(self, entry: Entry) -> None:
        """The journal comes first, so that no row is ever shown that a resumed run would lack."""
        contents = {JOURNAL: entry.encoded(), TABLE: as_csv(entry.rows), LINES: entry.line.encode()}
        for name in (JOURNAL, *self._written):
            with (self.out / name).open("ab") as stream:
                stream.write(contents[name])
