"""How a station is doing."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Status:
    """A station at one moment.

    Attributes
    ----------
    state : {"running", "fault", "stopped"}
        In a fault the station is alive, and keeps trying whatever failed.
    model, fingerprint : str or None
        The name and fingerprint of the model in use.
    parts : dict
        The parts of this run, by verdict.
    dropped : int
        Images of this run that the model had no time for.
    last_id : int
        The newest record's.
    unsent : dict
        How many records each receiver has yet to confirm.
    faults, drift : tuple of str
        What is wrong now, and what has moved away from the references.
    """

    station: str
    state: Literal["running", "fault", "stopped"] = "stopped"
    model: str | None = None
    fingerprint: str | None = None
    parts: dict[str, int] = field(default_factory=dict)
    dropped: int = 0
    last_id: int = 0
    unsent: dict[str, int] = field(default_factory=dict)
    faults: tuple[str, ...] = ()
    drift: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, as on the status topic."""
        return {"alive": self.state != "stopped"} | vars(self)
