"""Few-shot visual anomaly detection: show it a few good images, and it finds what is odd."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddspot.errors import ImageError, ModelFileError, OddspotError, UsageError, WeightsError

if TYPE_CHECKING:
    from oddspot.detector import Detector
    from oddspot.pipeline.folder_run import Outputs, Summary
    from oddspot.result import Finding, Region, Result, Zone
    from oddspot.sinks.history import Filter, History, HistoryError, Record

__all__ = [
    "Detector",
    "Filter",
    "Finding",
    "History",
    "HistoryError",
    "ImageError",
    "ModelFileError",
    "OddspotError",
    "Outputs",
    "Record",
    "Region",
    "Result",
    "Summary",
    "UsageError",
    "WeightsError",
    "Zone",
]

# Imported on first use, so that `oddspot --help` loads no array library.
_HOMES = {
    "Detector": "detector",
    "Outputs": "pipeline.folder_run",
    "Summary": "pipeline.folder_run",
    "Finding": "result",
    "Region": "result",
    "Result": "result",
    "Zone": "result",
    **dict.fromkeys(("Filter", "History", "HistoryError", "Record"), "sinks.history"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
