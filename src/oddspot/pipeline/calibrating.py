"""From the references' left-out scores to each cue's scale, the odd references, and the threshold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddspot.calibration.calibration import Calibration
from oddspot.calibration.cue_scale import left_out_scale
from oddspot.calibration.join import Join, Scale
from oddspot.calibration.threshold import TINY, ThresholdRule, odd_ones
from oddspot.cues.place import PlaceCue
from oddspot.methods.base import Method
from oddspot.model.model import AREA, EXAMPLE
from oddspot.pipeline.left_out import LeftOut, Rehearsal
from oddspot.pipeline.scored import TileScores

# Among more references than this, one that is odd hardly moves a cue's scale.
MOST_SCALED_WITHOUT = 64
# Among fewer references than this, one that stands out is often just the only one of its sort, and leaving it out
# would reject all its like. It is then odd only if the tokens say so and the place cues add this share to its score.
FEW, SECONDED = 6, 0.25


def _worst(frame: LeftOut, joins: Sequence[Join]) -> tuple[float, TileScores]:
    return max(((float(joins[tile.area](tile.scores)), tile) for tile in frame.tiles), key=lambda pair: pair[0])


def _scores(frames: Sequence[LeftOut], joins: Sequence[Join]) -> list[float]:
    return [_worst(frame, joins)[0] for frame in frames]


def _in_area(frames: Sequence[LeftOut], area: int) -> list[LeftOut]:
    return [replace(frame, tiles=[tile for tile in frame.tiles if tile.area == area]) for frame in frames]


@dataclass(frozen=True)
class Calibrated:
    """The calibration from the references alone, and what it was drawn from."""

    calibration: Calibration
    odd: list[int]
    allowed: np.ndarray
    rule: ThresholdRule
    # The left-out frames or, with one reference, its nudged copy.
    frames: list[LeftOut]


class _Scaler:
    """Puts every cue on a scale: the one that the options pin, or else that of its own left-out scores."""

    def __init__(self, method: Method, rehearsal: Rehearsal, areas: int) -> None:
        self._method, self._area_cues, self._areas = method, rehearsal.area_cues, range(areas)
        pinned = {name: scale for name, cue in method.cues.items() if (scale := cue.pinned_scale())}
        self._compares_places = any(isinstance(cue, PlaceCue) for cue in rehearsal.area_cues.values())
        self._unpinned = [name for name in method.cues if name not in pinned]
        self.pinned = [Join(scales=pinned)] * areas

    def rule(self, frames: Sequence[LeftOut], floor: float, odd: int = 0) -> ThresholdRule:
        typical = max(floor, float(np.median(_scores(frames, self.pinned) or floor)))
        return ThresholdRule(self._method.settings.false_alarms, floor, self._method.usual_spread(typical), odd)

    def _scales(self, frames: Sequence[LeftOut], base_threshold: float) -> dict[str, Scale]:
        """For the frames' tiles of one area."""
        scores: dict[str, list[float]] = defaultdict(list)
        for frame in frames:
            for name in frame.tiles[0].scores:
                scores[name].append(max(tile.scores[name] for tile in frame.tiles))
        alone = {name: cue.of_a_lone_reference for name, cue in self._area_cues.items()}
        scales = self.pinned[0].scales | {
            name: left_out_scale(scores[name] or alone[name], base_threshold)
            for name in self._unpinned
            # Against a lone reference, good parts score anything from 1 to 20, and nothing tells which.
            if scores[name] or alone.get(name)
        }
        return {
            name: scale.model_copy(update={"usual": scale(float(np.median(scores[name] or 0)))})
            for name, scale in scales.items()
        }

    def joins(self, frames: Sequence[LeftOut], floor: float) -> list[Join]:
        base_threshold = self.rule(frames, floor).threshold(_scores(frames, self.pinned))
        by_area = [_in_area(frames, area) for area in self._areas]
        typical = [float(np.median(_scores(own, self.pinned) or 0)) for own in by_area]
        return [
            Join(scales=self._scales(own, base_threshold), lift=max(typical) - usual)
            for own, usual in zip(by_area, typical, strict=True)
        ]

    def odd(self, frames: Sequence[LeftOut], floor: float) -> list[int]:
        """Each reference is judged on the others' scales, or its own defect would widen them and hide."""
        references = sorted({frame.reference for frame in frames})
        if len(references) < 3:
            return []
        shared = self.joins(frames, floor) if len(references) > MOST_SCALED_WITHOUT else None

        def worst(reference: int, joins: Sequence[Join] | None) -> float:
            joins = joins or self.joins([frame for frame in frames if frame.reference != reference], floor)
            return max(floor, *_scores([frame for frame in frames if frame.reference == reference], joins))

        by_all, by_tokens = (np.array([worst(one, joins) for one in references]) for joins in (shared, self.pinned))
        typical = float(np.median(by_tokens))
        odd = odd_ones(by_all.tolist(), self._method.usual_spread(float(np.median(by_all))))
        if len(references) < FEW:
            # The only one of its colour is odd to the place cues alone, and the only one at its angle to the tokens.
            is_seconded = (by_all - by_tokens > SECONDED * typical) | (not self._compares_places)
            odd = [one for one in odd_ones(by_tokens.tolist(), self._method.usual_spread(typical)) if is_seconded[one]]
        return [references[index] for index in odd]


def calibrate(method: Method, rehearsal: Rehearsal, origins: np.ndarray) -> Calibrated:
    """An odd reference is then left out of everything, so that it cannot hide its own defect in later images."""
    scaler = _Scaler(method, rehearsal, 1 + int(origins[:, AREA].max()))
    allowed = np.ones(len(origins), np.float32)
    frames = rehearsal.left_out(allowed)
    nudged = rehearsal.nudged(is_alone=not frames)
    floor = max(TINY, min(_scores(nudged, scaler.pinned)))
    if odd := scaler.odd(frames, floor):
        allowed = (~np.isin(origins[:, EXAMPLE], odd)).astype(np.float32)
        frames = rehearsal.left_out(allowed)

    # Slices of one scan are not independent, so they can promise no rate.
    independent = len({(example, frame) for example, frame, *_ in origins}) == len(set(origins[:, EXAMPLE]))
    joins, rule = scaler.joins(frames, floor), scaler.rule(frames, floor, len(odd) * independent)
    scores = _scores(frames, joins)
    worst = [_worst(frame, joins) for frame in frames or nudged]
    maps = [joins[tile.area](tile.maps) for _, tile in worst]
    calibration = Calibration(
        joins=joins,
        false_alarms=rule.false_alarms,
        scores=sorted(scores),
        odd_count=rule.odd,
        good=rule.good_scores(scores),
        fitted=rule.threshold(scores),
        independent=independent,
        map_floor=float(np.median([np.median(values) for values in maps])),
        map_ratio=float(np.median([max(m.max(), TINY) / max(s, TINY) for m, (s, _) in zip(maps, worst, strict=True)])),
    )
    return Calibrated(calibration, odd, allowed, rule, frames or nudged[:1])
