"""Fills a hole in a picture smoothly from what lies around it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddspot.images.transforms.resize import enlarge

MOST_CELLS = 128


def _gathering(side: int) -> np.ndarray:
    """(cells, side): near pixels count most, and far ones enough to reach the middle of any hole."""
    cells = min(side, MOST_CELLS)
    distances = np.abs(np.arange(cells)[:, None] + 0.5 - (np.arange(side) + 0.5) * cells / side)
    return ((1 + distances) ** -4).astype(np.float32)


def plan_for(hole: np.ndarray) -> dict[str, np.ndarray]:
    """The matrices that `filled` needs. They depend on the hole alone."""
    keep, (down, across) = (~hole).astype(np.float32), map(_gathering, hole.shape)
    rows, columns = (enlarge(np.eye(len(one), dtype=np.float32), one.shape) for one in (down, across))
    weight = (down @ keep @ across.T).clip(min=1e-30)
    return {"keep": keep, "down": down, "across": across.T, "weight": weight, "rows": rows.T, "columns": columns}


def filled(planes: Any, plan: Mapping[str, Any]) -> Any:
    """On (..., height, width). Operators alone, so that it runs on arrays here and on tensors in an export."""
    kept = planes * plan["keep"]
    coarse = plan["down"] @ kept @ plan["across"] / plan["weight"]
    return kept + (1 - plan["keep"]) * (plan["rows"] @ coarse @ plan["columns"])
