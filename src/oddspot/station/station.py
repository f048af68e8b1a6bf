"""The public object: a source, a model, a history and signals, as one loop."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from oddspot.detector import Detector
from oddspot.errors import OddspotError, UsageError
from oddspot.result import Result
from oddspot.sinks.history import Event, History, HistoryError, Record
from oddspot.sinks.history.bookmarks import Bookmark
from oddspot.sinks.history.filter import VERDICTS
from oddspot.sinks.signals import Receiver, Relay
from oddspot.sources.live import Arrival, LiveSource
from oddspot.station.drift import Drift
from oddspot.station.model_file import WatchedModel
from oddspot.station.serials import SerialPattern
from oddspot.station.source import source_at
from oddspot.station.status import Status
from oddspot.support.files import only_writer
from oddspot.support.words import counted

# How long the loop waits for a part before it looks after the model file, the faults and a wish to stop.
IDLE_SECONDS = 0.1
SECONDS_BETWEEN_WORDS_ON_DROPS = 3600
WARNINGS = ("fault", "drift")


def log_event(event: Event) -> None:
    """To the logger "oddspot": faults and drift as warnings, the rest as information."""
    level = logging.WARNING if event.kind in WARNINGS else logging.INFO
    logging.getLogger("oddspot").log(level, "%s: %s", event.kind, event.message)


class Station:
    """Scores the parts of a line as they come, records each, and only then tells the receivers.

    Parameters
    ----------
    model : path
        A model file. When it changes, the new model is taken up between two parts.
    source : path, int, str or LiveSource
        A folder, a video file, a camera's index or a stream's address. For their options, pass a `WatchedFolder`,
        a `Recording` or a `Camera`.
    history : History
        It stays open after the run. One station at a time may write to it.
    receivers : sequence of Receiver
        Such as `Mqtt` and `Webhook`. Without any, nothing is sent anywhere.
    serial_pattern : str, optional
        A regular expression that finds the serial in a file's name: its group `serial`, else its first group, else
        its match. By default the serial is the name without its ending.
    backbone, device
        As for `Detector.load`.
    on_record, on_event : callable, optional
        Called in the station's thread with each new `Record` and `Event`. By default, events are logged.

    Examples
    --------
    >>> with History("line.sqlite") as history:
    ...     Station("part.oddspot", "/camera/out", history, receivers=[Mqtt("mqtt://broker/line1")]).run()
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        source: int | str | os.PathLike[str] | LiveSource,
        history: History,
        *,
        receivers: Sequence[Receiver] = (),
        serial_pattern: str | None = None,
        backbone: str | os.PathLike[str] | None = None,
        device: str = "auto",
        on_record: Callable[[Record], object] = lambda record: None,
        on_event: Callable[[Event], object] = log_event,
    ) -> None:
        if len({receiver.key for receiver in receivers}) < len(receivers):
            raise UsageError("two receivers have the same host and path")
        self._source = source if isinstance(source, LiveSource) else source_at(source)
        self._history, self._receivers, self._serials = history, receivers, SerialPattern(serial_pattern)
        self._on_record, self._on_event = on_record, on_event
        self._model = WatchedModel(Path(model), partial(Detector.load, backbone=backbone, device=device))
        self._detector = self._model.current()
        self._drift = Drift(self._detector.model)
        self._relays: list[Relay] = []
        self._parts, self._last_id = dict.fromkeys(VERDICTS, 0), history.last_id()
        # What has been said and still holds, by the kind of event and what it is about.
        self._troubles: dict[tuple[str, str], str] = {}
        self._drops_said, self._next_word_on_drops = 0, 0.0
        # Plain flags, as `stop` may be called from a signal handler, where no lock is safe.
        self._is_running = self._is_stopping = False

    @property
    def status(self) -> Status:
        """How the station is doing. Any thread may ask."""
        troubles = self._troubles
        faults, drift = (tuple(text for (kind, _), text in troubles.items() if kind == one) for one in WARNINGS)
        return Status(
            station=self._history.station,
            state="stopped" if not self._is_running else "fault" if faults else "running",
            model=self._model.path.stem,
            fingerprint=self._detector.fingerprint,
            parts=dict(self._parts),
            dropped=self._source.dropped,
            last_id=self._last_id,
            unsent={relay.receiver.name: max(0, self._last_id - relay.sent) for relay in self._relays},
            faults=faults,
            drift=drift,
        )

    def stop(self) -> None:
        """Makes `run` return after the part in hand. Any thread or a signal handler may call it."""
        self._is_stopping = True

    def run(self) -> Status:
        """Work until `stop` is called or the source has no more parts.

        Returns
        -------
        Status
            The last one.

        Raises
        ------
        HistoryError
            If a part cannot be recorded, as on a full disk. No receiver has then heard of it.
        """
        history, source = self._history, self._source
        with only_writer(history.path), ExitStack() as stack:
            # Before the first part, so that a new receiver's place is ahead of it.
            self._relays = [Relay(history, one, lambda: self.status.to_dict()) for one in self._receivers]
            own_files = [Path(f"{history.path}{ending}") for ending in ("", "-wal", "-shm", "-journal")]
            source.open(history.bookmarks(source.name), [self._model.path, *own_files])
            stack.callback(source.close)
            self._is_running = True
            for relay in self._relays:
                relay.start()
                stack.callback(lambda relay=relay: relay.close(patiently=source.is_finished))  # type: ignore[misc]
            try:
                self._say("start", f"watching {source.name} with model {self._detector.fingerprint}")
                while not self._is_stopping and not source.is_finished:
                    self._step()
            except OddspotError as error:
                self._troubles = self._troubles | {("fault", "the station"): str(error)}
                raise
            finally:
                self._is_running = self._is_stopping = False
                with suppress(HistoryError):  # It must not hide the error that stopped the station.
                    self._say("stop", self._last_words())
        return self.status

    def _step(self) -> None:
        arrival = self._source.take(IDLE_SECONDS)
        self._take_up_model()
        if arrival:
            result = self._score(arrival)
            if self._source.confirm(arrival, result.error or result.problem):
                self._record(arrival, result)
        self._report_troubles()
        self._report_drops()

    def _take_up_model(self) -> None:
        old, self._detector = self._detector, self._model.current()
        if old.fingerprint != self._detector.fingerprint:
            self._drift = Drift(self._detector.model)
            self._say("model", f"model {self._detector.fingerprint} has taken the place of {old.fingerprint}")

    def _score(self, arrival: Arrival) -> Result:
        name = arrival.image.name
        try:
            return self._detector.predict(arrival.image)
        except OddspotError as error:
            return Result(name, error=str(error).removeprefix(f"{name}: "))
        except Exception as error:  # If it stopped the station, the same file would do so after every restart.
            return Result(name, error=f"scoring failed: {error!r}")

    def _record(self, arrival: Arrival, result: Result) -> None:
        record = self._history.record(
            result,
            serial=self._serials.serial_of(arrival.file_name),
            sha256=arrival.sha256,
            model=self._model.path.stem,
            fingerprint=self._detector.fingerprint,
            bookmark=Bookmark(self._source.name, *arrival.mark) if arrival.mark else None,
        )
        self._last_id = record.id
        self._parts[record.verdict] += 1
        for relay in self._relays:
            relay.wake()
        self._source.recorded(arrival, record.id, record.verdict)
        self._on_record(record)
        self._drift.add(result)

    def _report_troubles(self) -> None:
        """Says each fault and drift once when it begins, and once when it ends."""
        faults = {"the source": self._source.fault, "the model file": self._model.fault}
        faults |= {relay.receiver.name: relay.fault for relay in self._relays}
        now = {("fault", about): text for about, text in faults.items() if text}
        now |= {("drift", about): text for about, text in self._drift.warnings.items()}
        before, self._troubles = self._troubles, now
        for kind, about in now.keys() - before.keys():
            self._say(kind, now[kind, about])
        for kind, about in before.keys() - now.keys():
            self._say("recovery", f"{about} is {'in order' if kind == 'fault' else 'as before'} again")

    def _report_drops(self) -> None:
        """At the first, and then seldom: a fast camera's frames are dropped all day."""
        if (dropped := self._source.dropped) > self._drops_said and time.monotonic() >= self._next_word_on_drops:
            self._drops_said, self._next_word_on_drops = dropped, time.monotonic() + SECONDS_BETWEEN_WORDS_ON_DROPS
            self._say("drops", f"the source outruns the model: {counted(dropped, 'image')} dropped so far")

    def _last_words(self) -> str:
        words = f"stopped after {counted(sum(self._parts.values()), 'part')}"
        words += f", with {counted(self._source.dropped, 'image')} dropped" if self._source.dropped else ""
        return f"{words}: {cause}" if (cause := self._troubles.get(("fault", "the station"))) else words

    def _say(self, kind: str, message: str) -> None:
        event = self._history.note(kind, message)
        for relay in self._relays:
            relay.wake()
        self._on_event(event)
