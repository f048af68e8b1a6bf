"""The frames of a model's examples, as the method sees them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.transforms.intensity import Intensity
from oddspot.images.transforms.resize import Size, as_rgb
from oddspot.model.examples import Example
from oddspot.pipeline.areas import Area, Divider
from oddspot.pipeline.preprocessor import Preprocessor, is_empty

MOST_PATCHES = 12_000_000


@dataclass(frozen=True)
class Frame:
    """One image or slice of an example. `size` is the one that it came in."""

    example: int
    number: int
    picture: np.ndarray
    size: Size


def frames_to_learn(
    examples: Sequence[Example], preprocessor: Preprocessor, intensity: Intensity, *, is_bad: bool
) -> list[Frame]:
    """Every frame that is neither an empty slice nor a copy of an earlier frame."""
    frames: list[Frame] = []
    seen: set[bytes] = set()
    for index, example in enumerate(examples):
        try:
            mapping = intensity.for_levels(example.levels)
            preprocessor.check(example.size)
            pictures = dict(enumerate(preprocessor.picture(frame, mapping) for frame in example.frames))
            if len(pictures) > 1 and not (pictures := {n: p for n, p in pictures.items() if not is_empty(p)}):
                raise ImageError("every slice is empty")
        except ImageError as error:
            raise ImageError(f"{'bad example' if is_bad else 'reference'} {example.name}: {error}") from error
        # Each bad example must have a frame, though it differ from another only where it is ignored.
        seen = set() if is_bad else seen
        for number, picture in pictures.items():
            # A copy would vouch for its original when that is left out, and so pull the threshold down.
            if (digest := hashlib.sha256(as_rgb(picture).tobytes()).digest()) not in seen:
                seen.add(digest)
                frames.append(Frame(index, number, picture, example.size))
    return frames


@dataclass(frozen=True)
class Divided:
    """Frames with their areas, and all their tiles in one list."""

    frames: Sequence[Frame]
    areas: list[list[Area]]
    pictures: list[np.ndarray]
    # (pictures, 4), as `Model.origins`.
    origins: np.ndarray
    # For each frame, the number of its first picture.
    starts: list[int]

    @classmethod
    def of(cls, frames: Sequence[Frame], divider: Divider) -> "Divided":
        """Raises `UsageError` past the limit on a model's patches."""
        method = divider.preprocessor.method
        limit, areas, origins, starts = MOST_PATCHES // method.cells, [], [], []
        pictures: list[np.ndarray] = []
        divided = method.runtime.map(lambda frame: divider.areas(frame.picture, frame.size), frames)
        for frame, own in zip(frames, divided, strict=True):
            areas.append(own)
            starts.append(len(pictures))
            for number, area in enumerate(own):
                pictures += [tile.of(area.picture) for tile in area.tiles]
                origins += [(frame.example, frame.number, tile, number) for tile in range(len(area.tiles))]
            if len(pictures) > limit:
                raise UsageError(f"these images, slices, zones or tiles are past the limit of {limit:,} to a model")
        return cls(frames, areas, pictures, np.array(origins), starts)
