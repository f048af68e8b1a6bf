"""What a relay asks of the place that it sends records to."""

from collections.abc import Mapping, Sequence
from typing import Any

from oddspot.errors import OddspotError

Message = Mapping[str, Any]


class SignalError(OddspotError):
    """A receiver did not confirm a message. The text gives the cause, and no secret."""


class Receiver:
    """Only one thread calls it, and that thread is free to wait.

    Attributes
    ----------
    name : str
        Safe to show.
    key : str
        Its place in the history is kept under this, so it must not change with a password.
    batch : int
        How many messages `send` takes at once.
    """

    name: str
    key: str
    batch = 1

    def send(self, messages: Sequence[Message]) -> None:
        """Returns once the other side has confirmed them all. After an exception, all of them come again."""
        raise NotImplementedError

    def show(self, status: Message) -> None:
        """Takes the station's status, at least once a second while there is nothing to send."""

    def close(self) -> None:
        """Hangs up."""
