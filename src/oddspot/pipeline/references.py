"""Reads the images that a model learns from, and picks the frames that are worth learning."""

import hashlib
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from oddspot.config.resolve import window_of
from oddspot.errors import ImageError
from oddspot.images.inputs import Input, name_of, snapshot
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import as_rgb
from oddspot.model.model import Reference
from oddspot.pipeline.preprocessor import Preprocessor, is_empty
from oddspot.support.progress import Progress


@dataclass(frozen=True)
class Frame:
    """One reference frame as the method sees it."""

    reference: int
    number: int
    picture: np.ndarray
    tiles: int


def read_references(
    inputs: Iterable[Input], preprocessor: Preprocessor, progress: Progress, first: int = 0
) -> list[Reference]:
    """An image in memory is named by its place, counted on from `first`."""

    def reference(numbered: tuple[int, Input]) -> Reference:
        name = name_of(numbered[1]) or f"image {numbered[0] + 1}"
        try:
            scan = read(numbered[1], window_of(preprocessor.method.settings))
            frames = [preprocessor.shrink(scan.frame(index)).copy() for index in range(len(scan))]
        except ImageError as error:
            raise ImageError(f"reference {name}: {error}") from error
        return Reference(name, scan.stored[0].shape[:2], Levels.of(scan), frames)

    items = enumerate(map(snapshot, inputs), first)
    read_in_order = preprocessor.method.runtime.map(reference, items, lambda item: is_bulky(item[1]), live=False)
    return list(progress(read_in_order, "Reading", len(inputs) if isinstance(inputs, Sized) else None))


def frames_to_learn(references: Sequence[Reference], preprocessor: Preprocessor, intensity: Intensity) -> list[Frame]:
    """Every frame that is neither an empty slice nor a copy of an earlier frame."""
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
