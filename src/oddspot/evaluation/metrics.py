"""Ranking metrics from counts of good and bad cases at each score level, lowest level first."""

import cv2
import numpy as np

PRO_LIMIT = 0.3

# A positive float32's bits rise with its value. Dropping the low ones leaves 4,096 levels to each doubling.
DROPPED_BITS = 11
LOWEST, HIGHEST = np.float32(2**-20), np.float32(2**8)
FIRST_LEVEL, LAST_LEVEL = (int(bound.view(np.int32)) >> DROPPED_BITS for bound in (LOWEST, HIGHEST))


def _at_or_above(counts: np.ndarray) -> np.ndarray:
    """Running totals as the threshold falls, starting from none."""
    return np.concatenate([[0], np.cumsum(counts[::-1], dtype=np.float64)])


def ranking_metrics(good: np.ndarray, bad: np.ndarray) -> dict[str, float]:
    """AUROC, average precision and the best F1 at any threshold."""
    false, true = _at_or_above(good), _at_or_above(bad)
    precision = true / np.maximum(true + false, 1)
    return {
        "auroc": float(np.trapezoid(true / true[-1], false / false[-1])),
        "ap": float((np.diff(true) * precision[1:]).sum() / true[-1]),
        "f1": float((2 * true / (true + false + true[-1])).max()),
    }


def image_metrics(scores: np.ndarray, flagged: np.ndarray, is_bad: np.ndarray) -> dict[str, float]:
    levels, level = np.unique(scores, return_inverse=True)
    good, bad = (np.bincount(level[side], minlength=len(levels)) for side in (~is_bad, is_bad))
    ranking = {f"image_{name}": value for name, value in ranking_metrics(good, bad).items()}
    return ranking | {"false_alarms": float(flagged[~is_bad].mean()), "caught": float(flagged[is_bad].mean())}


class PixelMetrics:
    """Histograms of map values, so that memory does not grow with the number of images."""

    def __init__(self) -> None:
        self._good, self._bad, self._by_region = np.zeros((3, LAST_LEVEL - FIRST_LEVEL + 1))

    def add(self, values: np.ndarray, mask: np.ndarray | None) -> None:
        levels = (values.astype(np.float32).clip(LOWEST, HIGHEST).view(np.int32) >> DROPPED_BITS) - FIRST_LEVEL
        size = len(self._good)
        self._good += np.bincount(levels.ravel(), minlength=size)
        if mask is None:
            return
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        bad = np.bincount(levels[mask], minlength=size)
        self._good -= bad
        self._bad += bad
        self._by_region += np.bincount(levels[mask], 1 / stats[labels[mask], cv2.CC_STAT_AREA], size)

    def _pro(self) -> float:
        """The mean share of each region that is covered, averaged over false-positive rates up to the limit."""
        false, overlap = _at_or_above(self._good), _at_or_above(self._by_region)
        false, overlap = false / false[-1], overlap / overlap[-1]
        inside = false <= PRO_LIMIT
        curve = np.append(overlap[inside], np.interp(PRO_LIMIT, false, overlap))
        return float(np.trapezoid(curve, np.append(false[inside], PRO_LIMIT)) / PRO_LIMIT)

    def summary(self) -> dict[str, float]:
        if not self._bad.any() or not self._good.any():
            return {}
        ranking = ranking_metrics(self._good, self._bad)
        return {"pixel_auroc": ranking["auroc"], "pixel_f1": ranking["f1"], "pro": self._pro()}
