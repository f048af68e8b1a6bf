"""Holds work within a bound by taking part of it."""

import numpy as np


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` indices spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
