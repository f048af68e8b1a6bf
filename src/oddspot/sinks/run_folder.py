"""An output folder that holds whole rows at every moment, so that a killed run can carry on."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oddspot.errors import UsageError
from oddspot.result import Result
from oddspot.sinks.table import Row, as_csv, complete_rows, rows_of
from oddspot.support.files import replacing

TABLE, LINES, REPORT, RECORD = "results.csv", "results.jsonl", "report.html", ".oddspot-run.json"


class RunFolder:
    """`record` says how results are made. Only a run with an equal record may add to them."""

    def __init__(self, out: Path, record: Mapping[str, Any], *, resume: bool) -> None:
        self.out, self._with_lines = out, record["jsonl"]
        rows = self._earlier_rows(record) if resume and (out / TABLE).exists() else []
        self.finished = [row for row in rows if row["kind"] != "slice"]
        lines = (out / LINES).read_bytes().splitlines(keepends=True) if rows and self._with_lines else []
        if (out / RECORD).exists():
            # These would describe an earlier run.
            for name in (REPORT,) if self._with_lines else (REPORT, LINES):
                (out / name).unlink(missing_ok=True)
        # The record comes last, so that it never vouches for another model's rows.
        contents = {TABLE: as_csv(rows, header=True)}
        contents |= {LINES: b"".join(lines[: len(self.finished)])} if self._with_lines else {}
        for name, content in (contents | {RECORD: json.dumps(record).encode()}).items():
            with replacing(out / name) as draft:
                draft.write_bytes(content)

    def _earlier_rows(self, record: Mapping[str, Any]) -> list[Row]:
        if not (rows := complete_rows(self.out / TABLE)):
            return []
        earlier = json.loads((self.out / RECORD).read_bytes()) if (self.out / RECORD).exists() else {}
        if changed := [name for name, value in record.items() if earlier.get(name) != value]:
            what = "by another model" if changed[0] == "model" else f"with another choice of --{changed[0]}"
            raise UsageError(f"the results in {self.out} were made {what}, so they cannot be resumed")
        return rows

    def append(self, result: Result, files: Mapping[str, str]) -> None:
        if self._with_lines:
            with (self.out / LINES).open("ab") as stream:
                stream.write(json.dumps(result.to_dict() | {"files": files}).encode() + b"\n")
        with (self.out / TABLE).open("ab") as stream:
            stream.write(as_csv(rows_of(result)))
