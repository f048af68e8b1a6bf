from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddspot.cli import options
from oddspot.cli.terminal import say


def export(
    model: Annotated[Path, Argument(metavar="MODEL")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The ONNX file to write.")],
    backbone: options.Weights = None,
) -> None:
    """Write a model as one ONNX file for a line application."""
    from oddspot.detector import Detector
    from oddspot.export.onnx import export_onnx

    detector = Detector.load(model, backbone=backbone, device="cpu")
    options.check_output(output, ".onnx")
    export_onnx(detector, output)
    say(f"Saved {output}. In: image, uint8 (height, width, 3 or 1). Out: score, is_anomalous, map.")
    if detector.predictor.method.options.tsc:
        say("TSC needs a batch, so it is not in the file: each image is scored alone, as `predict` does.")
