"""What can be given as an image."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image


@dataclass(frozen=True, slots=True)
class Source:
    """One file, or the files of one DICOM series, with the name that its results carry."""

    paths: tuple[Path, ...]
    name: str
    # What to call each file, where its path means nothing to the user.
    labels: tuple[str, ...] = ()


Input = str | os.PathLike[str] | Source | Image.Image | np.ndarray


def name_of(item: Input) -> str | None:
    """What an input's results are called. Pixels in memory have no name."""
    if isinstance(item, Source):
        return item.name
    return os.fspath(item) if isinstance(item, str | os.PathLike) else None


def snapshot(item: Input) -> Input:
    """The input as it is now. A camera often refills one buffer, so this is taken before the next is asked for."""
    return item.copy() if isinstance(item, np.ndarray | Image.Image) else item
