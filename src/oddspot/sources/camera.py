"""A camera on this machine or on the network."""

import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from oddspot.sources.live import Arrival, LiveSource, Marks
from oddspot.sources.video import as_input, checked_step, silence_decoder
from oddspot.support.addresses import Address

SCHEMES = ("rtsp", "rtsps", "http", "https")
SECONDS_BETWEEN_TRIES, MILLISECONDS_OF_SILENCE = 1.0, 5000


class Camera(LiveSource):
    """A live stream. Only the newest frame waits for the model: the others are dropped and counted.

    A camera that is lost, or is not there at the start, shows as a fault and is tried again every second.

    Parameters
    ----------
    address : int or str
        A camera's index, or an RTSP or HTTP address. ODDSPOT_CAMERA_USERNAME and ODDSPOT_CAMERA_PASSWORD log in.
    frame_step : int, default 1
        Score every so many frames. Those between do not count as dropped.
    """

    def __init__(self, address: int | str, *, frame_step: int = 1) -> None:
        self._address = address if isinstance(address, int) else Address.parse(address, "camera", SCHEMES)
        self.name = f"camera {address}" if isinstance(address, int) else str(self._address)
        self._step, self._numbers = checked_step(frame_step), count()
        self._newest: tuple[int, np.ndarray] | None = None
        self._changed, self._closing = threading.Condition(), threading.Event()

    def open(self, marks: Marks, own_files: Sequence[Path]) -> None:
        silence_decoder()
        self._closing.clear()
        self._thread = threading.Thread(target=self._keep_reading, name="oddspot-camera", daemon=True)
        self._thread.start()

    def _connect(self) -> cv2.VideoCapture:
        if isinstance(self._address, int):
            return cv2.VideoCapture(self._address)
        waits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, MILLISECONDS_OF_SILENCE]
        waits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, MILLISECONDS_OF_SILENCE]
        return cv2.VideoCapture(self._address.with_secrets(), cv2.CAP_FFMPEG, waits)

    def _read_until_lost(self) -> str:
        capture = self._connect()
        try:
            if not capture.isOpened():
                return "it is not there, is in use, or refuses the login"
            while not self._closing.is_set() and capture.grab():
                if (number := next(self._numbers)) % self._step:
                    continue
                is_decoded, bgr = capture.retrieve()
                if not is_decoded:
                    break
                with self._changed:
                    self.dropped += self._newest is not None
                    self._newest, self.fault = (number, bgr), None
                    self._changed.notify()
            return "it has stopped sending frames"
        finally:
            capture.release()

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            try:
                cause = self._read_until_lost()
            except cv2.error:  # Its text may hold the address.
                cause = "its frames cannot be decoded"
            if not self._closing.is_set():
                self.fault = self.fault or f"{self.name} is lost: {cause}"
            self._closing.wait(SECONDS_BETWEEN_TRIES)

    def take(self, seconds: float) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None, seconds)
            newest, self._newest = self._newest, None
        return Arrival.of_frame(as_input(self.name, *newest)) if newest else None

    def close(self) -> None:
        self._closing.set()
        # A process that ends while a thread is inside OpenCV aborts.
        self._thread.join(2 * MILLISECONDS_OF_SILENCE / 1000)
