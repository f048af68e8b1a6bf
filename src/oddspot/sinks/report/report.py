"""report.html: one file that opens offline. Every input has a row, and every flagged frame a picture."""

import heapq
import math
import re
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader
from jinja2.utils import htmlsafe_json_dumps

from oddspot.errors import ImageError
from oddspot.result import Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.report.cards import COMPACT, FULL, card, findings, own_file, summary
from oddspot.sinks.report.pictures import HOTTEST, scale_gradient, without_ignored
from oddspot.support.files import replacing
from oddspot.support.words import counted

MOST_IN_FULL = 400
# The review page uses the files in `shared` too.
SHARED = Path(__file__).with_name("shared")
TEMPLATE = Path(__file__).with_name("template")
SCRIPTS = [
    *(SHARED / f"{name}.js" for name in ("dom", "words", "frame", "findings", "histogram", "zoom")),
    *(TEMPLATE / f"{name}.js" for name in ("cards", "enlarged", "rows", "report")),
]


def severity(result: Result) -> float:
    """Compares images with volumes, whose thresholds differ."""
    return result.score / result.threshold


def _one_script() -> str:
    """One file cannot import another, so the modules are joined, each after those that it imports."""
    return re.sub(r"(?m)^import .*\n", "", "".join(path.read_text(encoding="utf-8") for path in SCRIPTS))


class Report:
    """A sink that gathers results for one HTML page.

    The worst frames, flagged or not, get full pictures. Every other flagged one gets a compact picture, which
    waits on disk. A result without evidence gets a row and no picture.

    Parameters
    ----------
    illustrator : Illustrator
        The detector that gave the results.
    title, remark : str
        The heading, and a line below it.
    """

    def __init__(self, illustrator: Illustrator, title: str = "Inspection report", remark: str = "") -> None:
        self._illustrator, self._title, self._remark = illustrator, title, remark
        self._rows: list[dict[str, Any]] = []
        self._numbers = count()
        # A heap of (severity, number, card as JSON), with the least severe on top.
        self._full: list[tuple[float, int, str]] = []
        # A line for each card: its number, a space, and its JSON.
        self._compact = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        weakref.finalize(self, self._compact.close)

    def _sharpest_picture(self, frame: Result) -> np.ndarray:
        """A flagged image's file is read again, as the model's own picture is too small to enlarge."""
        if frame.is_anomalous and frame.source and max(frame.shown.size) > max(frame.shown.picture.shape):
            # The file may have been moved since it was scored.
            with suppress(ImageError):
                return without_ignored(frame, self._illustrator.frames_of(frame.source)(0))
        return frame.shown.picture

    def _draw(self, frame: Result) -> int:
        """Keeps the frame's cards, and gives their number."""
        rank = (severity(frame), number := next(self._numbers))
        if frame.is_anomalous:
            compact = card(self._illustrator, frame, frame.shown.picture, COMPACT)
            self._compact.write(f"{number} {htmlsafe_json_dumps(compact)}\n")
        if len(self._full) < MOST_IN_FULL or rank[0] > self._full[0][0]:
            full = card(self._illustrator, frame, self._sharpest_picture(frame), FULL)
            heapq.heappush(self._full, (*rank, htmlsafe_json_dumps(full)))
            if len(self._full) > MOST_IN_FULL:
                heapq.heappop(self._full)
        return number

    def _frames(self, result: Result) -> list[dict[str, Any]]:
        """The flagged frames, or else the worst one."""
        frames = [frame for frame in result.frames if frame.evidence]
        shown = [frame for frame in frames if frame.is_anomalous] or heapq.nlargest(1, frames, key=severity)
        return [
            {
                "card": self._draw(frame),
                "slice": frame.slice_index,
                "score": frame.score,
                "file": own_file(result, frame),
                "box": frame.box,
            }
            for frame in shown
        ]

    def _allowance(self, result: Result) -> float:
        """Worked out again, as a result that was read back from a table lacks it."""
        scored = sum(one.note != "empty" for one in result.slices)
        return self._illustrator.model.calibration.allowance(scored) if scored else 1.0

    def write(self, result: Result) -> None:
        """Takes one image's or volume's result."""
        row: dict[str, Any] = {"path": result.path or f"image {len(self._rows) + 1}", "verdict": result.verdict}
        if result.error is not None:
            row["note"] = result.error
        else:
            row |= summary(result) | {
                "threshold": result.threshold,
                "allowance": self._allowance(result),
                "flagged_slices": sum(one.is_anomalous for one in result.slices),
                "frames": self._frames(result),
            }
            if result.is_anomalous and result.slices and row["frames"]:
                row["findings"] = findings(result)
        self._rows.append(row)

    def close(self) -> None:
        """Does nothing: results may still be written, and `save` makes the file."""

    def _cards(self) -> Iterator[tuple[int, str]]:
        full = {number: text for _, number, text in self._full}
        yield from full.items()
        self._compact.seek(0)
        for line in self._compact:
            number, text = line.split(" ", 1)
            if int(number) not in full:
                yield int(number), text

    def _sorted_rows(self) -> list[dict[str, Any]]:
        """Worst first and errors last, each naming only the cards that the report holds."""
        full = {number for _, number, _ in self._full}
        scored: list[dict[str, Any]] = [
            row | {"frames": [one for one in row["frames"] if one["card"] in full or one["score"] > row["threshold"]]}
            for row in self._rows
            if row["verdict"] != "error"
        ]
        scored.sort(key=lambda row: -row["score"] / row["threshold"])
        return scored + [row for row in self._rows if row["verdict"] == "error"]

    def _about_model(self) -> list[str]:
        model = self._illustrator.model
        settings = model.settings
        facts = [
            counted(len(model.references), "reference"),
            counted(len(model.bad), "bad example") if model.bad else None,
            f"method {settings.method}",
            f"preset {settings.preset}" if settings.method == "default" else None,
            f"{model.pose.kind} pose",
            settings.object,
        ]
        return [fact for fact in facts if fact]

    def render(self) -> Iterator[str]:
        """The page, piece by piece."""
        rows, model = self._sorted_rows(), self._illustrator.model
        counts = Counter(row["verdict"] for row in rows)
        pictured = Counter(row["verdict"] for row in rows if row.get("frames"))
        threshold = next((row["threshold"] / row["allowance"] for row in rows if "score" in row), model.threshold)
        not_the_models = f"This run's threshold is not the model's own, which is {model.threshold:.3f}."
        pages = Environment(loader=FileSystemLoader([TEMPLATE, SHARED]), autoescape=True)
        return pages.get_template("report.html").generate(
            title=self._title,
            remark=self._remark,
            about_model=self._about_model(),
            promise=model.promise if math.isclose(threshold, model.threshold, rel_tol=1e-6) else not_the_models,
            threshold=threshold,
            rows=rows,
            counts=counts,
            pictured=pictured,
            cards=self._cards(),
            script=_one_script(),
            gradient=scale_gradient(),
            threshold_at=100 / HOTTEST,
        )

    def save(self, path: Path) -> None:
        """Writes the page, whole or not at all."""
        with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as stream:
            stream.writelines(self.render())
