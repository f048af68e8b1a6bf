"""Scores a batch again, against a bank that its most normal images have joined."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.scored import ScoredInput, TileScores
from oddspot.pipeline.spool import BatchSpool
from oddspot.runtime import Arrays


def rescored(
    predictor: Predictor, spool: BatchSpool, places: Sequence[tuple[int, int, int]], scores: Sequence[float]
) -> Iterator[ScoredInput] | None:
    """`places` holds the input, frame and number of each tile that may join. Gives None if none does."""
    model = predictor.model

    def tile_at(place: int) -> TileScores:
        index, frame, tile = places[place]
        return spool[index].frames[frame].tiles[tile]

    def features(place: int) -> Arrays:
        return tile_at(place).features or {}

    multiples = np.array(scores) / model.calibration.good.typical
    state, members = predictor.method.joined(model.state, len(model.origins), multiples, features)
    if not members:
        return None
    owners, areas = np.array([(places[member][0], tile_at(member).area) for member in members]).T

    def again(index: int, scored: ScoredInput) -> ScoredInput:
        def tile_again(tile: TileScores) -> TileScores:
            # No input is matched with itself.
            others = (owners != index) & (areas == tile.area)
            allowed = np.concatenate([predictor.measurer.in_area(model.allowed, tile.area), others], dtype=np.float32)
            fresh = predictor.measurer.tile(tile.features or {}, state, allowed, tile.area, tile.place)
            # Explanations keep their first matches, which point at references. So do the other cues.
            return replace(tile, maps=tile.maps | fresh.maps, scores=tile.scores | fresh.scores, features=None)

        return replace(scored, frames=[replace(one, tiles=list(map(tile_again, one.tiles))) for one in scored.frames])

    return predictor.runtime.map(lambda numbered: again(*numbered), enumerate(spool), live=False)
