"""The named reasons to find an image odd. docs/architecture.md shows how to add one."""

from typing import Any

from oddspot.config.options import Options
from oddspot.cues.base import Cue
from oddspot.cues.fused import Fused
from oddspot.cues.missing import Missing
from oddspot.cues.strange import Strange
from oddspot.cues.unfamiliar import Unfamiliar
from oddspot.errors import UsageError

CUES: dict[str, type[Cue[Any]]] = {
    "unfamiliar": Unfamiliar,
    "missing": Missing,
    "strange": Strange,
    "fused": Fused,
}


def cues_of(options: Options) -> dict[str, Cue[Any]]:
    """The cues that these options name."""
    known = [name for name, cue in CUES.items() if isinstance(options, cue.needs)]
    if not options.cues or set(options.cues) - set(known):
        raise UsageError(f"cues = {list(options.cues)}: this method takes one or more of {', '.join(known)}")
    return {name: CUES[name](options) for name in options.cues}
