"""Carries a history's records to one receiver, in a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import suppress

from oddspot.errors import OddspotError
from oddspot.sinks.history import History
from oddspot.sinks.signals.receiver import Message, Receiver

IDLE_SECONDS, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, CLOSING_SECONDS = 0.5, 0.1, 2.0, 3.0


class Relay:
    """Sends each record in order, at least once. The history is its only queue, so a backlog costs no memory,
    survives a restart, and never holds a part that is not on record.

    A receiver that this history has not met starts with the next record.

    Parameters
    ----------
    history : History
    receiver : Receiver
    status : callable, optional
        Gives the station's status, for a receiver that shows one.

    Attributes
    ----------
    sent : int
        The id of the last record that the receiver has confirmed.
    fault : str or None
        Why the last try failed. The relay keeps trying.
    """

    def __init__(self, history: History, receiver: Receiver, status: Callable[[], Message] | None = None) -> None:
        self._history, self.receiver, self._status = history, receiver, status
        self._marks = history.bookmarks("receivers")
        self.fault: str | None = None
        self._confirmed(int(self._marks.get(receiver.key) or history.last_id()))
        self._news, self._closing = threading.Event(), threading.Event()
        self._is_abandoned = False
        self._thread = threading.Thread(target=self._keep_sending, name="oddspot-relay", daemon=True)

    def start(self) -> None:
        """Begins with what the receiver has missed."""
        self._thread.start()

    def wake(self) -> None:
        """There is a new record or status."""
        self._news.set()

    def _confirmed(self, id: int) -> None:
        self.sent = id
        self._marks.update({self.receiver.key: str(id)})

    def _send_next(self) -> bool:
        """Whether there was anything to send."""
        records = self._history.following(self.sent, self.receiver.batch)
        if records:
            self.receiver.send([record.to_dict() | {"history": self._history.identity} for record in records])
            self._confirmed(records[-1].id)
        if self._status:
            self.receiver.show(self._status())
        return bool(records)

    def _keep_sending(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while not self._is_abandoned:
            is_last_try = self._closing.is_set()
            self._news.clear()
            try:
                was_busy = self._send_next()
            except Exception as error:
                # Other errors' words are not known to be free of secrets.
                cause = error if isinstance(error, OddspotError) else getattr(error, "strerror", None)
                self.fault = f"cannot send to {self.receiver.name}: {cause or type(error).__name__}"
                if is_last_try:
                    break
                self._closing.wait(pause)
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)
                continue
            self.fault, pause = None, FIRST_RETRY_SECONDS
            if not was_busy:
                if is_last_try:
                    break
                self._news.wait(IDLE_SECONDS)
        with suppress(Exception):
            if self._status and not self.fault:
                self.receiver.show(self._status())
        self.receiver.close()

    def close(self, *, patiently: bool = False) -> None:
        """Sends what is left for a few seconds or, `patiently`, for as long as the receiver keeps taking it."""
        self._closing.set()
        self.wake()
        while self._thread.is_alive():
            before = self.sent
            self._thread.join(CLOSING_SECONDS)
            if not patiently or self.sent == before:
                break
        self._is_abandoned = True
        if self._thread.is_alive():
            self._thread.join(IDLE_SECONDS)
