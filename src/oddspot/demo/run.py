"""Draws a few parts, fits a model on the good ones and checks the rest."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from oddspot.demo.parts import DEFECTS, draw_part
from oddspot.detector import Detector
from oddspot.errors import UsageError
from oddspot.result import Result
from oddspot.sinks.report.report import Report
from oddspot.sinks.run_folder import REPORT, TABLE
from oddspot.sinks.table import as_csv, rows_of
from oddspot.support.files import check_folder

REFERENCES, GOOD_QUERIES = 4, 7
MARKER, MODEL = ".oddspot-demo", "flange.oddspot"


def _draw_parts(out: Path) -> None:
    parts: dict[str, str | None] = {f"good/part-{number + 1}.png": None for number in range(REFERENCES)}
    parts |= {f"check/good-{number + 1}.png": None for number in range(GOOD_QUERIES)}
    parts |= {f"check/{defect}.png": defect for defect in DEFECTS}
    for seed, (name, defect) in enumerate(parts.items()):
        (out / name).parent.mkdir(exist_ok=True)
        Image.fromarray(draw_part(seed, defect)).save(out / name, compress_level=1)


def run_demo(detector: Detector, out: Path) -> list[Result]:
    """Fits the detector, writes the parts, the model, the table and the report, and gives the worst result first."""
    check_folder(out)
    if not (out / MARKER).exists() and any((out / name).exists() for name in ("good", "check", MODEL, TABLE, REPORT)):
        raise UsageError(f"{out} holds files that the demo would write over; choose another --out")
    (out / MARKER).touch()
    _draw_parts(out)
    detector.fit(out / "good").save(out / MODEL)
    results = list(detector.predict_many(out / "check"))
    (out / TABLE).write_bytes(as_csv((row for result in results for row in rows_of(result)), header=True))
    results = [replace(result, path=Path(result.path or "").name) for result in results]
    report = Report(detector, "Demo: flanges", "These parts are synthetic: oddspot drew them and planted the defects.")
    for result in results:
        report.write(result)
    report.save(out / REPORT)
    return sorted(results, key=lambda result: -result.score)
