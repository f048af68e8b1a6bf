"""results.csv."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from oddspot.result import Result

COLUMNS = ["path", "score", "verdict", "error", "threshold", "p_value", "note", "kind", "slice"]
COLUMNS += ["reason", "defect_type", "anomalous_zones", "box"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
Row = dict[str, str]


def path_cell(path: str | None) -> str:
    """A spreadsheet would run `=1+1.png`. With `./` before it, it is text and still the same file."""
    path = (path or "").encode(errors="backslashreplace").decode()
    return f"./{path}" if path.lstrip(" ").startswith(FORMULA_STARTS) else path


def text_cell(text: str | None) -> str:
    """A user's words, which a spreadsheet then shows and does not run."""
    return f"'{text}" if text and text.lstrip(" ").startswith(FORMULA_STARTS) else text or ""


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
        "reason": result.reason or "",
        "defect_type": text_cell(result.defect_type),
        "anomalous_zones": " ".join(zone.name for zone in result.zones if zone.verdict == "anomalous"),
        "box": " ".join(map(str, result.box or ())),
        "slice": "" if result.slice_index is None else str(result.slice_index),
    }


def rows_of(result: Result) -> Iterator[Row]:
    """A volume's slices and then its own row, or an image's one row."""
    return map(_row, (*result.slices, result))


def as_csv(rows: Iterable[Row], *, header: bool = False, columns: Sequence[str] = COLUMNS) -> bytes:
    """In UTF-8."""
    writer = csv.DictWriter(text := io.StringIO(), columns)
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_result(row: Row) -> Result:
    if row["verdict"] == "error":
        return Result(row["path"], error=row["error"])
    score, threshold, p_value = (float(row[name]) for name in ("score", "threshold", "p_value"))
    return Result(row["path"], score, threshold, p_value, note=row["note"] or None, cause=row["reason"] or None)


def as_result(rows: Sequence[Row]) -> Result:
    """One input's rows as its result, without maps."""
    return replace(_as_result(rows[-1]), slices=tuple(map(_as_result, rows[:-1])))
