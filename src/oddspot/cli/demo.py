"""The command that needs no data."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.terminal import progress, say


@options.with_settings("backbone")
def demo(
    variants: options.Variants,
    out: Annotated[Path, Option(metavar="DIR", help="Where the parts, the model and the report go.")] = Path(
        "oddspot-demo"
    ),
    device: options.Device = "auto",
) -> None:
    """Try it on synthetic parts. Needs no data."""
    from oddspot.demo.run import REFERENCES, run_demo
    from oddspot.detector import Detector
    from oddspot.sinks.run_folder import REPORT

    detector = Detector(**options.only_variant(variants), device=device, progress=progress)
    results = run_demo(detector, out)
    say(f"Drew synthetic parts in {out}: {REFERENCES} good ones to learn from, and {len(results)} to check.")
    for result in results:
        say(f"  {result.verdict:<10} {result.score:.3f}  {result.path:<12} {result.reason or ''}".rstrip())
    say(f"Threshold {detector.threshold:.3f}. Open the report: {(out / REPORT).absolute()}")
