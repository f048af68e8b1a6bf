"""The named reasons to find an image odd. docs/architecture.md shows how to add one."""

from typing import Any

from oddspot.config.options import Options
from oddspot.cues.base import AreaCue, Cue
from oddspot.cues.colour import ColourAmounts, OverallColour
from oddspot.cues.fused import Fused
from oddspot.cues.missing import Missing
from oddspot.cues.place import PlaceColour, PlaceDetail, PlaceTexture
from oddspot.cues.pose import WrongSize, WrongWay
from oddspot.cues.strange import Strange
from oddspot.cues.unfamiliar import Unfamiliar
from oddspot.errors import UsageError

CUES: dict[str, type[Cue[Any]]] = {
    "unfamiliar": Unfamiliar,
    "missing": Missing,
    "strange": Strange,
    "wrong_way": WrongWay,
    "wrong_size": WrongSize,
    "place_colour": PlaceColour,
    "place_texture": PlaceTexture,
    "place_detail": PlaceDetail,
    "overall_colour": OverallColour,
    "colour_amounts": ColourAmounts,
    "fused": Fused,
}


def cues_of(options: Options) -> dict[str, Cue[Any]]:
    """The cues that these options name."""
    known = [name for name, cue in CUES.items() if isinstance(options, cue.needs)]
    if not options.cues or set(options.cues) - set(known):
        raise UsageError(f"cues = {list(options.cues)}: this method takes one or more of {', '.join(known)}")
    if all(issubclass(CUES[name], AreaCue) for name in options.cues):
        raise UsageError(f"cues = {list(options.cues)}: these take their scale from another, such as {known[0]}")
    return {name: CUES[name](options) for name in options.cues}
