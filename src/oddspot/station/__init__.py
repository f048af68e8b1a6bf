"""Runs a line: live sources in, a history kept, and signals out."""

from oddspot.sinks.history import Event, Filter, History, HistoryError, Record
from oddspot.sinks.signals import Mqtt, Receiver, Webhook
from oddspot.sources.camera import Camera
from oddspot.sources.live import LiveSource
from oddspot.sources.recording import Recording
from oddspot.sources.watched import WatchedFolder
from oddspot.station.drift import Drift
from oddspot.station.source import source_at
from oddspot.station.station import Station
from oddspot.station.status import Status

__all__ = [
    "Camera",
    "Drift",
    "Event",
    "Filter",
    "History",
    "HistoryError",
    "LiveSource",
    "Mqtt",
    "Receiver",
    "Record",
    "Recording",
    "Station",
    "Status",
    "WatchedFolder",
    "Webhook",
    "source_at",
]
