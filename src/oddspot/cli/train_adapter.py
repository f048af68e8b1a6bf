"""The command that trains ReMP-AD's projection."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.evaluate import Dataset
from oddspot.cli.terminal import progress, say
from oddspot.config import recipes


@options.with_settings("backbone", "object", "seed", "set", "settings")
def train_adapter(
    variants: options.Variants,
    dataset: Dataset,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The adapter file to write.")],
    epochs: Annotated[int, Option(min=1, metavar="N", help="The paper takes 3 on MVTec AD and 15 on VisA.")] = 3,
    resume: Annotated[bool, Option("--resume", help="Carry on from the last epoch that FILE holds.")] = False,
    device: options.Device = "auto",
) -> None:
    """Train ReMP-AD's projection on other, labelled data."""
    from oddspot.evaluation import adapter_training

    settings = recipes.merged({"method": "remp-ad"}, options.only_variant(variants))
    losses = adapter_training.train_adapter(
        dataset, output, settings, epochs=epochs, resume=resume, device=device, progress=progress
    )
    for loss in losses:
        say(f"Epoch saved, loss {loss:.4f}")
    say(f"Saved {output}. Use it with: oddspot fit --method remp-ad --adapter")
