"""report.html: one file that opens offline. Every input has a row, and the most anomalous have pictures."""

import heapq
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from oddspot.result import Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.report.cards import card
from oddspot.sinks.report.pictures import HOTTEST, scale_gradient
from oddspot.support.files import replacing

MOST_PICTURED, WORST_SLICES, BINS = 400, 3, 40


def severity(result: Result) -> float:
    """Compares images with volumes, whose thresholds differ."""
    return result.score / result.threshold


class Report:
    def __init__(self, detector: Illustrator, title: str = "Inspection report", remark: str = "") -> None:
        self.detector, self.title, self.remark = detector, title, remark
        self._rows: list[dict[str, Any]] = []
        self._pictured: list[tuple[float, int]] = []

    def write(self, result: Result) -> None:
        row: dict[str, Any] = {"path": result.path or f"image {len(self._rows) + 1}", "verdict": result.verdict}
        self._rows.append(row)
        if result.error is not None:
            row["note"] = result.error
            return
        row |= {"score": result.score, "threshold": result.threshold, "p": result.p_value, "note": result.note}
        row |= {"severity": severity(result), "slices": len(result.slices), "allowance": result.allowance}
        entry = (severity(result), len(self._rows) - 1)
        if result.frames and (len(self._pictured) < MOST_PICTURED or entry > self._pictured[0]):
            worst = heapq.nlargest(WORST_SLICES, result.frames, key=lambda frame: frame.score)
            row["frames"] = [card(self.detector, frame) for frame in worst]
            heapq.heappush(self._pictured, entry)
            if len(self._pictured) > MOST_PICTURED:
                del self._rows[heapq.heappop(self._pictured)[1]]["frames"]

    @property
    def counts(self) -> Counter[str]:
        return Counter(row["verdict"] for row in self._rows)

    def _histogram(self, scored: list[dict[str, Any]]) -> dict[str, Any]:
        """One bin edge lies on the threshold, so that each bar is all normal or all anomalous."""
        threshold = min((row["threshold"] / row["allowance"] for row in scored), default=self.detector.model.threshold)
        values = np.array([row["severity"] for row in scored] + [1]) * threshold
        width = max(np.ptp(values), threshold / 2) / BINS
        bins = np.ceil((values[:-1] - threshold) / width).astype(int)
        first, last = bins.min(initial=0) - 1, bins.max(initial=1) + 1
        counts = np.bincount(bins - first, minlength=last - first + 1)
        ends = (threshold + (first - 1) * width, threshold + last * width)
        return {"counts": counts.tolist(), "normal": int(1 - first), "threshold": threshold, "ends": ends}

    def render(self) -> Iterator[str]:
        scored = sorted((row for row in self._rows if "score" in row), key=lambda row: -row["severity"])
        pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
        return pages.get_template("report.html").generate(
            report=self,
            rows=scored + [row for row in self._rows if "score" not in row],
            model=self.detector.model,
            histogram=self._histogram(scored),
            gradient=scale_gradient(),
            threshold_at=100 / HOTTEST,
            most_pictured=MOST_PICTURED,
        )

    def close(self) -> None:
        pass

    def save(self, path: Path) -> None:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as stream:
            stream.writelines(self.render())
