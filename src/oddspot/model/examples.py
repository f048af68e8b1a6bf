"""The images that a model holds, good and bad, and the names that they go by."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np

from oddspot.images.transforms.intensity import Levels
from oddspot.images.transforms.resize import Size, as_rgb


@dataclass(frozen=True)
class Example:
    """One image or volume. Frames are shrunk, but before the intensity mapping and any mask."""

    name: str
    size: Size
    levels: Levels
    frames: list[np.ndarray]
    # Only of a bad example: its kind of defect, and for each frame the share of each pixel that is defective.
    defect_type: str | None = None
    masks: list[np.ndarray] | None = None

    @cached_property
    def digest(self) -> bytes:
        """Equal for copies, whatever their names and formats."""
        total = hashlib.sha256(str(self.frames[0].shape[:2]).encode())
        for frame in self.frames:
            total.update(as_rgb(frame).tobytes())
        return total.digest()

    @property
    def file_name(self) -> str:
        """Without folders, which often say who a patient or a customer is."""
        return PurePath(self.name).name.encode(errors="replace").decode()


def unique_names(examples: Sequence[Example]) -> list[str]:
    """Each file's name, after its defect type if it has one. Names that would be equal are numbered."""
    plain = [f"{one.defect_type}/{one.file_name}" if one.defect_type else one.file_name for one in examples]
    repeats, names = Counter(plain), []
    numbers: Counter[str] = Counter()
    for name in plain:
        unique = name
        while repeats[name] > 1 and unique in repeats:
            numbers[name] += 1
            unique = f"{name} ({numbers[name]})"
        names.append(unique)
    return names
