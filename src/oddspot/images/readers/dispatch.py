"""Hands an input to the reader for its format."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from oddspot.errors import ImageError
from oddspot.images.inputs import Captured, Encoded, Input, Source, is_open_file, snapshot
from oddspot.images.readers import raster
from oddspot.images.readers.budget import leased
from oddspot.images.readers.failures import UNKNOWN_FORMAT, cause_of
from oddspot.images.readers.files import File
from oddspot.images.readers.formats import Format, sniff
from oddspot.images.scan import Scan, Span
from oddspot.images.transforms.windows import stretched

BULKY_BYTES = 30 * 2**20
# Their size says little about the size of their pixels.
BULKY_ENDINGS = (".gz", ".mgz", ".zip", ".hdr", ".mhd", ".nhdr", ".nrrd", ".mha")
REFUSALS: dict[Format, str] = {
    "video": "it is a video, not an image",
    "unsupported": "its format is not one that oddspot reads; save it as PNG or TIFF",
    "other": UNKNOWN_FORMAT,
}


def is_bulky(item: Input) -> bool:
    """Whether an input may be so large that no other should be in memory beside it."""
    if isinstance(item, Source):
        return len(item.paths) > 1 or bool(item.members) or is_bulky(item.paths[0])
    if isinstance(item, Captured | Encoded):
        return len(item.content if isinstance(item, Captured) else item) > BULKY_BYTES
    if not isinstance(item, str | os.PathLike):
        return False
    try:
        return Path(item).stat().st_size > BULKY_BYTES or os.fspath(item).lower().endswith(BULKY_ENDINGS)
    except (OSError, TypeError, ValueError):
        return False


def files_of(item: Input) -> list[File]:
    """The files that an input stands for, in the order that `Origin.file` counts them."""
    if is_open_file(item):
        item = snapshot(item)
    if isinstance(item, str | os.PathLike):
        return [File.at(Path(item))]
    if isinstance(item, Source):
        labels = item.labels or (None,) * len(item.paths)
        files = [File.at(path, label) for path, label in zip(item.paths, labels, strict=True)]
        return files[0].members(item.members) if item.members else files
    if isinstance(item, Encoded):
        return [File.holding(bytes(item))]
    if not isinstance(item, Captured):
        raise ImageError(f"a {type(item).__name__} is not a path, an open file, bytes, a PIL image or a NumPy array")
    if item.error:
        raise ImageError(item.error)
    return [File.holding(item.content, item.name)]


def _read_files(files: list[File], part: int | None, window: Span | None, level: int | None) -> Scan:
    # Readers are imported on first use, to keep them out of a camera line's start-up time.
    file = files[0]
    if file.size == 0:
        raise ImageError("the file is empty")
    match kind := sniff(file):
        case "png" | "jpeg" | "pillow" | "heif" | "npy":
            return _read_picture(file, kind)
        case "tiff":
            from oddspot.images.readers.tiff import read_tiff

            return read_tiff(file, level)
        case "dicom":
            from oddspot.images.readers.dicom import read_dicom

            return read_dicom(files, part, window)
        case "zip":
            from oddspot.images.readers.dicom import read_zipped_dicom

            return read_zipped_dicom(file, window)
        case "nifti" | "analyze" | "mgh":
            from oddspot.images.readers.nifti import read_nifti

            return read_nifti(file, kind, window)
        case "nrrd":
            from oddspot.images.readers.nrrd import read_nrrd

            return read_nrrd(file, window)
        case "metaimage":
            from oddspot.images.readers.metaimage import read_metaimage

            return read_metaimage(file, window)
    # Either file of an Analyze pair may be named.
    if file.path and file.path.suffix == ".img" and (header := file.path.with_suffix(".hdr")).is_file():
        return _read_files([File.at(header)], part, window, level)
    raise ImageError(REFUSALS[kind])


def _read_picture(file: File, kind: Format) -> Scan:
    with file.open_whole() as stream:
        if kind == "png":
            from oddspot.images.readers.png import read_png

            return read_png(stream)
        if kind == "jpeg":
            from oddspot.images.readers.jpeg import read_jpeg

            return read_jpeg(stream)
        if kind == "heif":
            from oddspot.images.readers.heif import read_heif

            return read_heif(stream)
        if kind == "npy":
            from oddspot.images.readers.npy import read_npy

            return read_npy(stream)
        return raster.read_raster(stream)


def _read(item: Input, window: Span | None, level: int | None) -> Scan:
    if isinstance(item, np.ndarray | Image.Image):
        return raster.from_arrays([item if isinstance(item, np.ndarray) else raster.values_of(item)])
    files, source = files_of(item), item if isinstance(item, Source) else None
    with leased(sum(file.size for file in files)) as lease:
        scan = _read_files(files, source.part if source else None, window, level)
    scan.lease = lease
    scan.problem = scan.problem or (source.problem if source else None)
    return scan


def read(item: Input, window: Span | None = None, level: int | None = None) -> Scan:
    """An input's pixels and geometry.

    `window` maps deep values to grey. `level` chooses among a pyramid's resolutions, from 0 for the finest, and means
    nothing to other inputs. A large input waits here while other threads' scans fill the memory budget.

    Raises `ImageError`, whatever the decoder made of a damaged file.
    """
    try:
        scan = _read(item, window, level)
    except ImageError:
        raise
    except Exception as error:
        raise ImageError(cause_of(error)) from error
    return stretched(scan, window, clip=True) if window and scan.units != "display" else scan
