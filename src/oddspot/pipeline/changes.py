"""Judges the slices of a scan whose subject a reference shows: by what has changed, and against each other."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from oddspot.images.transforms.masks import stretched
from oddspot.images.transforms.resize import enlarge
from oddspot.model.model import Model
from oddspot.pipeline.scored import ScoredFrame
from oddspot.result import Result, ZoneScore

CHANGED = "changed since a reference scan of this subject"
# A scan's own level is that of its quieter slices, as a large lesion may lie in most of them.
QUIET_PERCENTILE = 25
# A scan that scores high throughout is brought down by no more than this.
MOST_QUIETING = 1.5


def _p_value(model: Model, frame: Result, score: float) -> float:
    """A batch may have moved the scores and their threshold, so it goes by their ratio."""
    return model.calibration.p_value(score * frame.allowance * model.threshold / frame.threshold)


def _zones_with(frame: Result, scores: np.ndarray, score: float) -> tuple[ZoneScore, ...]:
    """Each zone takes the highest of these scores in its box, if that is above its own. `score` is the slice's."""
    zones, scores = [], enlarge(scores, frame.shown.size) if frame.zone_scores else scores
    for zone in frame.zone_scores:
        left, top, right, bottom = zone.box
        own, changed = zone.share * frame.score, float(scores[top:bottom, left:right].max(initial=0))
        zones.append(ZoneScore(zone.box, max(own, changed) / score, CHANGED if changed > own else zone.cause))
    # Enlarging can shave a peak, and the slice's score must be some zone's.
    return tuple(replace(zone, share=zone.share / max(one.share for one in zones)) for zone in zones)


def _with_change(model: Model, frame: Result, change: np.ndarray) -> Result:
    """A change that is just more than chance scores the fitted threshold. The slice takes the higher of two scores."""
    shown, fitted = frame.shown, frame.threshold * model.calibration.fitted / model.threshold
    if shown.ignored is not None:
        change = change * ~stretched(shown.ignored, change.shape)
    scores, grid = change * np.float32(fitted), enlarge(shown.grid, change.shape)
    # The tokens' map is far coarser, so where it marks the same lesion it would blur the outline.
    level = np.float32(replace(frame, threshold=fitted).mask_level)
    _, blobs = cv2.connectedComponents((grid >= level).view(np.uint8))
    grid[np.isin(blobs, blobs[(change > 1) & (blobs > 0)])] = 0.99 * level
    score = max(frame.score, float(scores.max()))
    evidence = replace(shown, grid=np.maximum(grid, scores * np.float32(shown.map_ratio)))
    changed = replace(frame, score=score, evidence=evidence, zone_scores=_zones_with(frame, scores, score))
    if score == frame.score:
        return changed
    return replace(changed, cause=CHANGED, p_value=_p_value(model, frame, score))


def _quieted(model: Model, frame: Result, factor: float) -> Result:
    score, evidence = frame.score / factor, replace(frame.shown, grid=frame.shown.grid / np.float32(factor))
    return replace(frame, score=score, evidence=evidence, p_value=_p_value(model, frame, score))


def followed_up(model: Model, slices: Sequence[Result], measured: Sequence[ScoredFrame]) -> list[Result]:
    """Noise or blur raises all slices alike, and a lesion does not. So what all of them share is taken out."""
    known = [index for index, frame in enumerate(measured) if frame.is_followed_up and frame.tiles]
    judged = list(slices)
    if not known:
        return judged
    quiet = np.percentile([slices[index].score / slices[index].threshold for index in known], QUIET_PERCENTILE)
    usual = model.calibration.good.typical / (model.threshold * slices[0].allowance)
    factor = min(MOST_QUIETING, float(quiet) / usual)
    for index in known:
        # What is like a bad example keeps its score, so that a defect that was shown is always flagged.
        if factor > 1 and not any(tile.likeness and tile.likeness.is_close for tile in measured[index].tiles):
            judged[index] = _quieted(model, judged[index], factor)
        if (change := measured[index].change) is not None:
            judged[index] = _with_change(model, judged[index], change)
    return judged
