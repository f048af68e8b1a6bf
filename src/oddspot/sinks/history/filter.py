"""Which records a question is about."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from oddspot.errors import UsageError

VERDICTS = ("normal", "anomalous", "error")
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def storable(text: str | None) -> str | None:
    """A file's name need not be Unicode, and SQLite's text must be."""
    return text and text.encode(errors="backslashreplace").decode()


def moment(time: datetime | str) -> datetime:
    """A time without a zone is on this machine's clock. A span such as "8h" counts back from now."""
    try:
        if isinstance(time, str) and (span := re.fullmatch(r"(\d+)([smhd])", time)):
            return datetime.now(UTC) - timedelta(**{UNITS[span[2]]: int(span[1])})
        return (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{time!r} is not a time such as 2027-01-31, 2027-01-31T06:00+01:00, 30m, 8h or 7d") from error


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Chooses records. Each field that is given must hold.

    Parameters
    ----------
    since, until : datetime or str, optional
        From `since`, and before `until`. Text is ISO 8601, or a span back from now such as "30m", "8h" or "7d".
        Without a zone, this machine's is meant.
    serial : str, optional
        The whole serial, letter for letter.
    verdict : str, optional
        The final verdict, after any overruling: "normal", "anomalous" or "error".
    model : str, optional
        The model's name.

    Examples
    --------
    >>> history.records(Filter(since="8h", verdict="anomalous"))
    """

    since: datetime | str | None = None
    until: datetime | str | None = None
    serial: str | None = None
    verdict: str | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        if self.verdict not in (None, *VERDICTS):
            raise UsageError(f"a verdict is one of {', '.join(VERDICTS)}, not {self.verdict!r}")
        self.span()

    def span(self) -> tuple[float, float]:
        """In seconds since 1970."""
        return (
            float("-inf") if self.since is None else moment(self.since).timestamp(),
            float("inf") if self.until is None else moment(self.until).timestamp(),
        )

    def condition(self) -> tuple[str, list[Any]]:
        """SQL for the table of records, and the values to bind to it."""
        equal = {"serial": self.serial, "final_verdict": self.verdict, "model": self.model}
        tests: dict[str, Any] = {f"{name} = ?": storable(text) for name, text in equal.items() if text is not None}
        since, until = self.span()
        # The tests of `hour` say nothing new, but let an index skip the other hours.
        if self.since is not None:
            tests |= {"at >= ?": since, "hour > ?": since - 3600}
        if self.until is not None:
            tests |= {"at < ?": until, "hour < ?": until}
        return " AND ".join(tests) or "1", list(tests.values())


EVERYTHING = Filter()
