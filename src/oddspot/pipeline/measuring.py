"""The step from a tile's features to its cues. Fitting and predicting both take it."""

import numpy as np

from oddspot.errors import ImageError
from oddspot.methods.base import Method, State
from oddspot.pipeline.scored import TileScores
from oddspot.runtime import Arrays


def measure(method: Method, features: Arrays, state: State, allowed: np.ndarray) -> TileScores:
    """`allowed` is 1 for each reference picture that may be matched, and 0 for those left out."""
    seen = method.match(features, state, allowed)
    found = {name: method.run(cue.spec(), seen) for name, cue in method.cues.items()}
    if not all(np.isfinite(values).all() for cue in found.values() for values in cue.values()):
        raise ImageError("its values are too large to score; check its scaling")
    return TileScores(
        maps={name: cue["map"] for name, cue in found.items()},
        scores={name: float(cue["score"][0]) for name, cue in found.items()},
        embedding=features["embedding"],
        view=seen["view"].reshape(features["grid"].shape),
        cell=seen["cell"].reshape(features["grid"].shape),
    )
