from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.terminal import progress, say
from oddspot.errors import UsageError

REFERENCES, GOOD_QUERIES = 4, 7
MARKER = ".oddspot-demo"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the parts, the model and the report go.")] = Path(
        "oddspot-demo"
    ),
    backbone: options.Backbone = None,
    device: options.Device = "auto",
) -> None:
    """Try it on synthetic parts. Needs no data."""
    from PIL import Image

    from oddspot.demo.parts import DEFECTS, draw_part
    from oddspot.detector import Detector
    from oddspot.sinks.report.report import Report
    from oddspot.sinks.run_folder import REPORT, TABLE
    from oddspot.sinks.table import as_csv, rows_of

    detector = Detector(backbone=backbone, device=device, progress=progress)
    options.check_folder(out)
    if not (out / MARKER).exists() and any(
        (out / name).exists() for name in ("good", "check", "flange.oddspot", TABLE, REPORT)
    ):
        raise UsageError(f"{out} holds files that the demo would write over; choose another --out")
    (out / MARKER).touch()
    parts: dict[str, str | None] = {f"good/part-{number + 1}.png": None for number in range(REFERENCES)}
    parts |= {f"check/good-{number + 1}.png": None for number in range(GOOD_QUERIES)}
    parts |= {f"check/{defect}.png": defect for defect in DEFECTS}
    for seed, (name, defect) in enumerate(parts.items()):
        (out / name).parent.mkdir(exist_ok=True)
        Image.fromarray(draw_part(seed, defect)).save(out / name, compress_level=1)
    say(f"Drew synthetic parts in {out}: {REFERENCES} good ones to learn from, and {len(parts) - REFERENCES} to check.")

    detector.fit(out / "good").save(out / "flange.oddspot")
    report = Report(detector, "Demo: flanges", "These parts are synthetic: oddspot drew them and planted the defects.")
    results = list(detector.predict_many(out / "check"))
    for result in sorted(results, key=lambda result: -result.score):
        name = Path(result.path or "").name
        report.add(replace(result, path=name))
        say(f"  {result.verdict:<10} {result.score:.3f}  {name}")
    (out / TABLE).write_bytes(as_csv((row for result in results for row in rows_of(result)), header=True))
    report.write(out / REPORT)
    say(f"Threshold {detector.threshold:.3f}. Open the report: {(out / REPORT).absolute()}")
