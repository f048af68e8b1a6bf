"""What a history gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


def time_text(time: datetime) -> str:
    """ISO 8601, to the millisecond, with the zone."""
    return time.isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Overruling:
    """A person's verdict in place of the model's."""

    time: datetime
    verdict: str
    who: str | None
    why: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """One part, as the history holds it.

    Attributes
    ----------
    id : int
        Rises with each record, and is never used again in this history.
    time : datetime
        When it was recorded, in the station's zone.
    sha256 : str or None
        Of the bytes that were scored: the file's, or a frame's as a binary PPM.
    model, fingerprint : str or None
        The model's name, and the digits that change with anything in it.
    version : str
        oddspot's.
    verdict : str
        The model's. It stays when the record is overruled.
    details : dict
        The rest of `Result.to_dict`, such as "regions", "zones" and "defect_type".
    overrulings : tuple of Overruling
        Oldest first.
    has_picture : bool
        Whether `History.picture` has one.
    """

    id: int
    time: datetime
    station: str
    serial: str | None
    path: str | None
    sha256: str | None
    model: str | None
    fingerprint: str | None
    version: str
    score: float | None
    threshold: float | None
    verdict: str
    reason: str | None
    error: str | None
    details: dict[str, Any]
    overrulings: tuple[Overruling, ...]
    has_picture: bool
    # Its row of results.csv, without the empty cells.
    cells: dict[str, str] = field(repr=False)

    @property
    def final_verdict(self) -> str:
        """The last overruling's verdict, or else the model's."""
        return self.overrulings[-1].verdict if self.overrulings else self.verdict

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON: all that `Result.to_dict` gave, and what the history added."""
        own = {name: value for name, value in vars(self).items() if name not in ("details", "cells")}
        overrulings = [vars(one) | {"time": time_text(one.time)} for one in self.overrulings]
        later = {"time": time_text(self.time), "overrulings": overrulings, "final_verdict": self.final_verdict}
        return self.details | own | later


@dataclass(frozen=True)
class Hour:
    """The parts of one hour on the station's clock, by their final verdict."""

    start: datetime
    normal: int = 0
    anomalous: int = 0
    error: int = 0

    @property
    def parts(self) -> int:
        """How many there were in all."""
        return self.normal + self.anomalous + self.error

    @property
    def yield_(self) -> float:
        """The share that passed. A part that could not be scored did not."""
        return self.normal / self.parts

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return vars(self) | {"start": self.start.isoformat(), "parts": self.parts, "yield": self.yield_}


@dataclass(frozen=True)
class Event:
    """Something that happened to a station, such as a start, a fault, a drift or a new model."""

    time: datetime
    station: str
    kind: str
    message: str
