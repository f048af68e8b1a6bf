"""Refuses work in a process forked from one that had started an engine.

A fork copies no threads, so the pools of OpenVINO and PyTorch would wait for ever for theirs.
"""

import os
from collections.abc import Mapping

import numpy as np

from oddspot.errors import OddspotError
from oddspot.runtime.graph import Arrays, Graph

_engine_process: int | None = None


def refuse_after_fork() -> None:
    """Raises if an engine was started in another process, of which this one is a copy."""
    if _engine_process not in (None, os.getpid()):
        raise OddspotError(
            "oddspot cannot run in a process that was forked after it had fitted or scored: "
            'start processes with "spawn" or "forkserver", or fork before the first image'
        )


def note_engine_start() -> None:
    """Call it before anything that may start an engine's threads."""
    global _engine_process
    refuse_after_fork()
    _engine_process = os.getpid()


def refusing_forks(graph: Graph) -> Graph:
    """The graph, for a caller that may still hold it after a fork."""

    def checked(arrays: Mapping[str, np.ndarray]) -> Arrays:
        refuse_after_fork()
        return graph(arrays)

    return checked
