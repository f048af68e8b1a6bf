"""The history: one SQLite file with a record for each part."""

from oddspot.sinks.history.database import HistoryError
from oddspot.sinks.history.filter import Filter
from oddspot.sinks.history.history import History
from oddspot.sinks.history.records import Event, Hour, Overruling, Record

__all__ = ["Event", "Filter", "History", "HistoryError", "Hour", "Overruling", "Record"]
