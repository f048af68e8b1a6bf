"""The command that shows what a model holds."""

import json
from typing import Annotated

from typer import Option

from oddspot.cli import options
from oddspot.cli.terminal import say
from oddspot.support.words import counted


def info(
    model: options.Model,
    as_json: Annotated[bool, Option("--json", help="Print it as JSON, with every option.")] = False,
    backbone: options.Weights = None,
) -> None:
    """Show a model's images, settings, pose and threshold."""
    from oddspot.detector import Detector

    facts = Detector.load(model, backbone=backbone).info()
    if as_json:
        print(json.dumps(facts.model_dump(mode="json"), indent=1))
        return
    settings = {name: value for name, value in vars(facts.settings).items() if value is not None and name != "options"}
    say(f"Fingerprint {facts.fingerprint}, format {facts.format}")
    say(f"Settings: {', '.join(f'{name} {value}' for name, value in settings.items())}")
    say(f"Backbone: {', '.join(facts.backbones.values())}")
    say(f"Pose: {facts.pose} ({facts.pose_reason})")
    say(f"Cues: {', '.join(facts.cues)}")
    inspected = counted(facts.zones, "zone") if facts.zones else "the whole image"
    say(f"Inspects: {inspected}{', but for an ignored region' * facts.ignores}")
    say(f"Threshold: {facts.threshold:.3f}. {facts.promise}")
    say(f"{counted(len(facts.references), 'reference')}:")
    for reference in facts.references:
        say(f"  {reference.name}{'  (odd)' * reference.odd}")
    if facts.bad:
        say(f"{counted(len(facts.bad), 'bad example')}:")
    for bad in facts.bad:
        say(f"  {bad.name}{'  (with a mask)' * bad.has_mask}{'  (looks like the good ones)' * bad.doubtful}")
