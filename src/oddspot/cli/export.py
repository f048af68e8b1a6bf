"""The command that writes a model as ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.terminal import say


def export(
    model: options.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The ONNX file to write.")],
    backbone: options.Weights = None,
) -> None:
    """Write a model as one ONNX file for a line application."""
    from oddspot.detector import Detector

    detector = Detector.load(model, backbone=backbone, device="cpu")
    detector.export(output)
    say(f"Saved {output}. In: image, uint8 (height, width, 3 or 1). Out: score, is_anomalous, map.")
    if detector.settings.options["tsc"]:
        say("TSC needs a batch, so it is not in the file: each image is scored alone, as `predict` does.")
