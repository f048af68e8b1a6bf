"""Files and folders to the list of inputs, with the clutter beside them passed over."""

import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from oddspot.errors import UsageError
from oddspot.images.inputs import Input, Source
from oddspot.images.readers.dispatch import sniff
from oddspot.images.readers.raster import FORMATS

# Marks the folders of pictures that oddspot wrote, so that no later run reads them back in.
OUTPUT_MARKER = ".oddspot-output"

# A file with one of these endings gets a row even when it cannot be read.
IMAGE_ENDINGS = (
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif", ".jp2",
    ".j2k", ".pgm", ".ppm", ".pbm", ".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".dcm.gz", ".heic", ".heif",
    ".jxl", ".exr", ".tga", ".psd", ".raw", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".nrrd", ".mha", ".mhd",
    ".img", ".mgz", ".svs", ".czi", ".nd2",
)  # fmt: skip


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    dicom_without_picture: int = 0


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Files in depth, by name. A folder that cannot be listed is given itself, and so gets a row."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir():
            if not entry.name.startswith(".") and not os.path.lexists(path / OUTPUT_MARKER):
                yield from _walk(path, seen)
        elif not entry.name.startswith("._") and (entry.is_file() or entry.is_symlink()):
            yield path


def _is_raster(path: Path) -> bool:
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def discover(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """A file that is named is always an input. A missing path or a folder with no image is an error."""
    places: dict[Path, int] = {}
    groups: list[tuple[Path, ...]] = []
    dicom: list[Path] = []
    for given in map(Path, paths):
        if not given.exists():
            raise UsageError(f"{given}: no such file or folder")
        before = len(groups) + len(dicom)
        for path in _walk(given, set()) if given.is_dir() else [given]:
            places.setdefault(path, len(places))
            try:
                kind: str = sniff(path)[0] if path.is_file() else "unreadable"
            except zlib.error:
                kind = "other"
            except OSError:
                kind = "unreadable"
            if kind == "dicom":
                dicom.append(path)
            elif kind != "other" or path == given or path.name.lower().endswith(IMAGE_ENDINGS) or _is_raster(path):
                groups.append((path,))
        if len(groups) + len(dicom) == before:
            raise UsageError(f"{given}: no images in this folder")
    without_picture = 0
    if dicom:
        from oddspot.images.readers.dicom_series import group_into_series

        series, without_picture = group_into_series(dicom)
        groups = sorted(groups + series, key=lambda group: min(places[path] for path in group))
    if not groups:
        raise UsageError(f"no images: found only {without_picture} DICOM objects with no picture")
    return Found([Source(group, str(group[0])) for group in groups], without_picture)


def expand(items: Input | Iterable[Input]) -> Iterator[Input]:
    """One input or many, with each folder replaced by what it holds. Takes items only as it needs them."""
    single = isinstance(items, str | os.PathLike) or not isinstance(items, Iterable)
    # A four-dimensional array is a batch of images.
    for item in [items] if single or getattr(items, "ndim", 4) != 4 else items:  # type: ignore[union-attr]
        if isinstance(item, str | os.PathLike) and Path(item).is_dir():
            yield from discover([item]).sources
        else:
            yield item  # type: ignore[misc]
