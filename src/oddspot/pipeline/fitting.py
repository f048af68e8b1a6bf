"""References to a model: read them, let the method learn them, and set the threshold on them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oddspot.calibration.exposure import Exposure, measure
from oddspot.calibration.threshold import TINY, Calibration, odd_ones
from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input, name_of
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import as_rgb
from oddspot.methods.base import References, evenly
from oddspot.model.model import Model, Reference
from oddspot.pipeline.preprocessor import Preprocessor, is_empty
from oddspot.runtime import Arrays
from oddspot.sources.discovery import expand
from oddspot.support.progress import Progress

MOST_PATCHES = 12_000_000
MOST_LEFT_OUT, MOST_NUDGED = 2000, 2


@dataclass(frozen=True)
class Frame:
    """One reference frame as the method sees it."""

    reference: int
    number: int
    picture: np.ndarray
    tiles: int


def read_references(
    good: Input | Iterable[Input], preprocessor: Preprocessor, progress: Progress, first: int = 0
) -> list[Reference]:
    def reference(numbered: tuple[int, Input]) -> Reference:
        name = name_of(numbered[1]) or f"image {numbered[0] + 1}"
        try:
            scan = read(numbered[1], preprocessor.method.settings.window_span)
            frames = [preprocessor.shrink(scan.frame(index)).copy() for index in range(len(scan))]
        except ImageError as error:
            raise ImageError(f"reference {name}: {error}") from error
        return Reference(name, scan.stored[0].shape[:2], Levels.of(scan), frames)

    items = list(enumerate(expand(good), first))
    if not items:
        raise UsageError("no references were given")
    return list(
        progress(
            preprocessor.method.runtime.map(reference, items, lambda item: is_bulky(item[1])), "Reading", len(items)
        )
    )


def _frames_of(references: Sequence[Reference], preprocessor: Preprocessor, intensity: Intensity) -> list[Frame]:
    """Every frame worth learning: neither an empty slice nor a copy of an earlier frame."""
    frames: list[Frame] = []
    seen: set[bytes] = set()
    for index, reference in enumerate(references):
        try:
            mapping = intensity.for_levels(reference.levels)
            if preprocessor.ignore:
                preprocessor.ignore.check(reference.size)
            pictures = dict(enumerate(preprocessor.picture(frame, mapping) for frame in reference.frames))
            if len(pictures) > 1 and not (pictures := {n: p for n, p in pictures.items() if not is_empty(p)}):
                raise ImageError("every slice is empty")
        except ImageError as error:
            raise ImageError(f"reference {reference.name}: {error}") from error
        for number, picture in pictures.items():
            # A copy would vouch for its original when that is left out, and so pull the threshold down.
            if (digest := hashlib.sha256(as_rgb(picture).tobytes()).digest()) not in seen:
                seen.add(digest)
                frames.append(Frame(index, number, picture, len(preprocessor.tiles(picture.shape[:2]))))
    return frames


def _nudged(picture: np.ndarray) -> np.ndarray:
    """The least by which two photos of one part differ: a few pixels of shift and turn, and some noise."""
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), 400 / max(height, width), 1)
    moved = cv2.warpAffine(
        picture,
        motion + np.array([[0, 0, 3], [0, 0, 2]]),
        (width, height),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REFLECT,
    )
    return as_rgb(moved) + np.random.default_rng(0).normal(0, 1, (height, width, 1)).astype(np.float32)


def _calibrate(
    frames: Sequence[Frame], preprocessor: Preprocessor, state: Arrays, progress: Progress
) -> tuple[Calibration, list[int]]:
    """The calibration, and the odd references."""
    method = preprocessor.method
    owners, numbers = (
        np.repeat([getattr(f, name) for f in frames], [f.tiles for f in frames]) for name in ("reference", "number")
    )
    is_one_scan = len(set(owners)) == 1

    def others_than(frame: Frame) -> np.ndarray:
        # Within a lone volume, neighbouring slices are near copies and leave with the slice.
        return abs(numbers - frame.number) > max(1, len(frames) // 10) if is_one_scan else owners != frame.reference

    def worst_tile(picture: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, float]:
        allowed = allowed.astype(np.float32)
        findings = method.runtime.map(
            lambda tile: method.compare(method.encode(tile.of(picture)), state, allowed),
            preprocessor.tiles(picture.shape[:2]),
        )
        worst = max(findings, key=lambda finding: finding.score)
        return worst.grid, worst.score

    tried = [frames[index] for index in evenly(len(frames), MOST_LEFT_OUT)]
    tried = [frame for frame in tried if others_than(frame)[state["views"][:, 0]].any()]
    work = method.runtime.map(lambda frame: worst_tile(frame.picture, others_than(frame)), tried)
    left_out = list(progress(work, "Setting the threshold", len(tried)))
    everything = np.ones(len(owners))
    nudged = list(
        method.runtime.map(
            lambda index: worst_tile(preprocessor.blanked(_nudged(frames[index].picture)), everything),
            evenly(len(frames), MOST_NUDGED),
        )
    )

    worst: dict[int, float] = {}
    for frame, (_, score) in zip(tried, left_out, strict=True):
        worst[frame.reference] = max(score, worst.get(frame.reference, score))
    floor = max(TINY, min(score for _, score in nudged))
    by_reference = [max(score, floor) for score in worst.values()]
    spread = method.usual_spread(float(np.median(by_reference or floor)))
    odd = [list(worst)[index] for index in odd_ones(by_reference, spread)]
    kept = [found for frame, found in zip(tried, left_out, strict=True) if frame.reference not in odd]
    calibration = Calibration(
        false_alarms=method.settings.false_alarms,
        scores=sorted(score for _, score in kept),
        nudged=floor,
        usual_spread=spread,
        independent=len(set(owners)) == len(frames),
        map_floor=float(np.median([np.median(grid) for grid, _ in kept or nudged])),
        map_ratio=float(np.median([max(grid.max(), TINY) / max(score, TINY) for grid, score in kept or nudged])),
    )
    return calibration, odd


def fit_model(
    references: list[Reference], preprocessor: Preprocessor, progress: Progress, previous: Mapping[str, np.ndarray]
) -> Model:
    method = preprocessor.method
    intensity = Intensity.fit([reference.levels for reference in references])
    frames = _frames_of(references, preprocessor, intensity)
    pictures = [tile.of(frame.picture) for frame in frames for tile in preprocessor.tiles(frame.picture.shape[:2])]
    if len(pictures) * method.cells > MOST_PATCHES:
        limit = MOST_PATCHES // method.cells
        raise UsageError(f"{len(pictures):,} reference images, slices or tiles is past the limit of {limit:,}")
    origins = np.array([(frame.reference, frame.number, tile) for frame in frames for tile in range(frame.tiles)])
    state = method.learn(References(pictures, progress, previous))
    calibration, odd = _calibrate(frames, preprocessor, state, progress)
    usual = [frame.picture for frame in frames if frame.reference not in odd]
    exposure = Exposure.fit([measure(as_rgb(picture).astype(np.float32)) for picture in usual])
    return Model(
        method.settings,
        dict(method.backbones),
        references,
        preprocessor.ignore,
        intensity,
        state,
        origins,
        exposure,
        calibration,
        odd,
    )
