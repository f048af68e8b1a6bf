"""Tells what a file is by its content, and hands it to the reader for that kind."""

import os
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, UnidentifiedImageError

from oddspot.errors import ImageError
from oddspot.images.inputs import Input, Source
from oddspot.images.readers import raster
from oddspot.images.scan import MAX_PIXELS, Scan, Span
from oddspot.images.transforms.windows import stretched

Kind = Literal["dicom", "tiff", "nifti1", "nifti2", "other"]
GZIP = b"\x1f\x8b"
BULKY_BYTES = 30 * 2**20


def is_bulky(item: Input) -> bool:
    """Whether an input may be so large that no other should be in memory beside it."""
    if isinstance(item, np.ndarray | Image.Image):
        return False
    if isinstance(item, Source):
        return len(item.paths) > 1 or is_bulky(item.paths[0])
    try:
        return Path(item).stat().st_size > BULKY_BYTES or os.fspath(item).lower().endswith(".gz")
    except (OSError, TypeError, ValueError):
        return False


def sniff(path: Path) -> tuple[Kind, bool]:
    """The file's kind, and whether it is gzipped."""
    with path.open("rb") as stream:
        head = stream.read(2048)
    if compressed := head.startswith(GZIP):
        head = zlib.decompressobj(wbits=31).decompress(head, 400)
    if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0":
        return "nifti1" if head[344:348] == b"n+1\0" else "nifti2", compressed
    # Old DICOM files have no preamble, and start at their first tag.
    if head[128:132] == b"DICM" or (head[:2] in (b"\x08\0", b"\x02\0") and head[3:4] == b"\0"):
        return "other" if compressed else "dicom", compressed
    return "tiff" if head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") else "other", compressed


def _read_files(source: Source, window: Span | None) -> Scan:
    path = source.paths[0]
    if not path.is_file():
        raise ImageError("it is a folder, not an image" if path.is_dir() else "no such file")
    if path.stat().st_size == 0:
        raise ImageError("the file is empty")
    # Readers are imported on first use, to keep them out of a camera line's start-up time.
    kind, compressed = sniff(path)
    if kind == "dicom":
        from oddspot.images.readers.dicom import read_dicom

        return read_dicom(source.paths, source.labels or tuple(map(str, source.paths)), window)
    if kind in ("nifti1", "nifti2"):
        from oddspot.images.readers.nifti import read_nifti

        return read_nifti(path, window, compressed=compressed, version=int(kind[-1]))
    if kind == "tiff":
        from oddspot.images.readers.tiff import read_tiff

        return read_tiff(path)
    return raster.read_raster(path)


def read(item: Input, window: Span | None = None) -> Scan:
    """Raises `ImageError`, whatever the decoder made of a damaged file."""
    try:
        if isinstance(item, np.ndarray):
            scan = raster.from_arrays([item])
        elif isinstance(item, Image.Image):
            scan = raster.from_pil(item)
        elif isinstance(item, Source | str | os.PathLike):
            scan = _read_files(item if isinstance(item, Source) else Source((Path(item),), ""), window)
        else:
            raise ImageError(f"a {type(item).__name__} is not a path, a PIL image or a NumPy array")
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError("not an image in a format that oddspot reads, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"past the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(f"cannot be read: {cause}") from error
    return stretched(scan, window, clip=True) if window and scan.units != "display" else scan
