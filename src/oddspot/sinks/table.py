"""results.csv. A volume's slices come before its own row, so an input's last row marks it as complete."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.result import Result

COLUMNS = ["path", "score", "verdict", "error", "threshold", "p_value", "note", "kind", "slice"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
Row = dict[str, str]


def path_cell(path: str | None) -> str:
    """A spreadsheet would run `=1+1.png`. With `./` before it, it is text and still the same file."""
    path = (path or "").encode(errors="backslashreplace").decode()
    return f"./{path}" if path.lstrip(" ").startswith(FORMULA_STARTS) else path


def _row(result: Result) -> Row:
    numbers = {
        name: "" if result.error else repr(float(getattr(result, name))) for name in ("score", "threshold", "p_value")
    }
    error = result.error or ""
    return numbers | {
        "path": path_cell(result.path),
        "verdict": result.verdict,
        "error": f"file {error}" if error.lstrip(" ").startswith(FORMULA_STARTS) else error,
        "note": result.note or "",
        "kind": result.kind,
        "slice": "" if result.slice_index is None else str(result.slice_index),
    }


def rows_of(result: Result) -> Iterator[Row]:
    return map(_row, (*result.slices, result))


def as_csv(rows: Iterable[Row], *, header: bool = False) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), COLUMNS)
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def complete_rows(path: Path) -> list[Row]:
    """The rows of every input that was finished, from a file that may have been cut at any byte."""
    content = path.read_bytes()
    try:
        reader = csv.DictReader(io.StringIO(content[: content.rfind(b"\n") + 1].decode(), newline=""))
        rows = [row for row in reader if None not in row.values()]
        if reader.fieldnames not in (None, COLUMNS):
            raise ValueError("its columns have changed")
        for row in rows:
            as_result(row)
    except (ValueError, csv.Error) as error:
        raise UsageError(f"{path} is no longer as oddspot wrote it ({error}), so it cannot be resumed") from error
    while rows and rows[-1]["kind"] == "slice":
        rows.pop()
    return rows


def as_result(row: Row) -> Result:
    """Without its map."""
    if row["verdict"] == "error":
        return Result(row["path"], error=row["error"])
    return Result(
        row["path"], float(row["score"]), float(row["threshold"]), float(row["p_value"]), note=row["note"] or None
    )
