"""Reads the images that a model learns from, into the form in which it holds them."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.inputs import Input, name_of, snapshot
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.images.transforms.intensity import Levels
from oddspot.images.transforms.masks import check_fits
from oddspot.images.transforms.resize import as_bytes, resize
from oddspot.model.examples import Example
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.sources.rejects import Reject
from oddspot.support.progress import Progress
from oddspot.support.sampling import evenly

# A model holds this many of a slide's tiles, spread over its tissue. All of them could take gigabytes.
MOST_SLIDE_TILES = 500


def read_example(item: Input, name: str, preprocessor: Preprocessor) -> Example:
    """Raises `ImageError`."""
    scan = preprocessor.read(item)
    levels = Levels.of(scan)
    kept = evenly(len(scan), MOST_SLIDE_TILES) if scan.slide else range(len(scan))
    frames = [preprocessor.shrink(scan.frame(index), levels.markers).copy() for index in kept]
    return Example(name, scan.stored[0].shape[:2], levels, frames)


def _read_mask(item: Input, example: Example) -> np.ndarray:
    """(frames, height, width) at the example's kept size, from 0 to 255."""
    stored = [np.atleast_3d(frame).max(axis=2) for frame in read(item).stored]
    if len(stored) != len(example.frames):
        raise ImageError(f"it has {len(example.frames)} slices and its mask has {len(stored)}")
    check_fits(stored[0], example.size, "its mask")
    # Label maps hold small numbers, and a painted mask that uses the whole range may have soft edges.
    cut = 127 if max(frame.max() for frame in stored) > 127 else 0
    return np.stack([as_bytes(resize((frame > cut) * np.uint8(255), example.frames[0].shape[:2])) for frame in stored])


def read_references(inputs: Iterable[Input], preprocessor: Preprocessor, progress: Progress) -> list[Example]:
    """An image in memory is named by its place among the references."""

    def reference(numbered: tuple[int, Input]) -> Example:
        name = name_of(numbered[1]) or f"image {numbered[0]}"
        try:
            return read_example(numbered[1], name, preprocessor)
        except ImageError as error:
            raise ImageError(f"reference {name}: {error}") from error

    items = enumerate(map(snapshot, inputs), len(preprocessor.given.references) + 1)
    in_order = preprocessor.method.runtime.map(reference, items, lambda item: is_bulky(item[1]), live=False)
    return list(progress(in_order, "Reading", len(inputs) if isinstance(inputs, Sized) else None))


def read_bad_examples(rejects: Sequence[Reject], preprocessor: Preprocessor, progress: Progress) -> list[Example]:
    """Each with its type and its mask."""

    def bad_example(index: int) -> Example:
        reject = rejects[index]
        name = name_of(reject.item) or f"bad image {len(preprocessor.given.bad) + index + 1}"
        try:
            example = read_example(reject.item, name, preprocessor)
            masks = [_read_mask(mask, example) for mask in reject.masks]
        except ImageError as error:
            raise ImageError(f"bad example {name}: {error}") from error
        return replace(example, defect_type=reject.defect_type, masks=list(np.max(masks, axis=0)) if masks else None)

    runtime = preprocessor.method.runtime
    in_order = runtime.map(bad_example, range(len(rejects)), lambda index: is_bulky(rejects[index].item))
    return list(progress(in_order, "Reading", len(rejects)))
