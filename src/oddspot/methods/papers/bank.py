"""The papers' memory bank (CCB/TSC equation 2), held to a budget however many references there are."""

from collections.abc import Iterable

import numpy as np
import torch

from oddspot.runtime import Arrays
from oddspot.scoring.coreset import farthest_points
from oddspot.support.sampling import evenly

# The bank may grow to this many budgets before it is thinned again.
SLACK = 3
# CTB compares each view with at most this many others.
MOST_PEERS = 64


def _thinned(parts: list[Arrays], budget: int) -> Arrays:
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    keep = farthest_points(torch.from_numpy(rows["bank"]).flatten(1).float(), budget).numpy()
    return {name: values[keep] for name, values in rows.items()}


def build_bank(encoded: Iterable[Arrays], budget: int) -> Arrays:
    """`bank` is (layers, rows, width), and `bank_view` and `bank_cell` say where each row came from.

    Features of a turned copy hold `origin`: the picture's number, and the turn.
    """
    parts: list[Arrays] = []
    views, classes = [], []
    for index, features in enumerate(encoded):
        cells = features["grid"].size
        part: Arrays = {
            "bank": features["layers"].swapaxes(0, 1).astype(np.float16),
            "bank_view": np.full(cells, index, np.int64),
            "bank_cell": np.arange(cells, dtype=np.int64),
        }
        if "refined" in features:
            part["bank_refined"] = features["refined"].astype(np.float16)
        parts.append(part)
        views.append((*features.get("origin", (index, 0)), *features["grid"].shape))
        classes.append(features["classes"])
        if sum(len(part["bank"]) for part in parts) > SLACK * budget:
            parts = [_thinned(parts, budget)]
    state = _thinned(parts, budget)
    state["bank"] = np.ascontiguousarray(state["bank"].swapaxes(0, 1))
    return state | {
        "views": np.array(views, np.int64),
        "bank_classes": np.stack(classes, axis=1),
        "bank_peers": np.array(evenly(len(views), MOST_PEERS), np.int64),
    }
