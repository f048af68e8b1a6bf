"""NRRD files, as 3D Slicer saves them, with the voxels attached or beside a `.nhdr` header."""

import bz2
import gzip
import io
import math
from itertools import islice
from typing import IO, Any, cast

import nrrd
import numpy as np

from oddspot.errors import ImageError
from oddspot.images.readers.budget import count_file
from oddspot.images.readers.files import File, read_array
from oddspot.images.readers.volume import geometry_of, reserve_volume, scan_of
from oddspot.images.scan import Scan, Span

# The format takes C's names for types. With the words below removed, NumPy knows them all.
SPARE_WORDS = (("unsigned ", "u"), ("signed ", ""), (" int", ""), ("_t", ""), (" ", ""))
C_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
MILLIMETRES = {"m": 1000, "cm": 10, "um": 0.001, "micron": 0.001, "microns": 0.001, "nm": 1e-6}
TO_RAS = {
    "right-anterior-superior": (1, 1, 1), "ras": (1, 1, 1), "left-anterior-superior": (-1, 1, 1), "las": (-1, 1, 1),
}  # fmt: skip
MOST_HEADER_LINES, LONGEST_LINE = 10_000, 2**16


def _header(stream: IO[bytes]) -> tuple[dict[str, Any], int]:
    """The fields, and where they end."""
    lines = islice(iter(lambda: stream.readline(LONGEST_LINE), b""), MOST_HEADER_LINES)
    # pynrrd keeps a field's name as it is spelled, with or without its space.
    return {name.replace(" ", ""): value for name, value in nrrd.read_header(lines).items()}, stream.tell()


def data_file(file: File) -> File | None:
    """The file that holds the voxels, if the header does not."""
    with file.open() as stream:
        name = _header(stream)[0].get("datafile")
    return file.beside(name) if name else None


def _dtype(header: dict[str, Any]) -> np.dtype:
    name = header["type"]
    for words, short in SPARE_WORDS:
        name = name.replace(words, short)
    return np.dtype(C_TYPES.get(name, name)).newbyteorder(">" if header.get("endian") == "big" else "<")


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    axes = range(len(header["sizes"]))
    if "spacedirections" in header:
        return [axis for axis in axes if np.isfinite(header["spacedirections"][axis]).all()][:3]
    return [axis for axis in axes if header.get("kinds", ["domain"] * len(axes))[axis] in ("domain", "space", "???")][
        :3
    ]


def _affine(header: dict[str, Any], axes: list[int]) -> np.ndarray:
    affine = np.eye(4)
    for column, axis in enumerate(axes):
        if "spacedirections" in header:
            direction = header["spacedirections"][axis][:3]
            affine[: len(direction), column] = direction
        elif "spacings" in header and np.isfinite(header["spacings"][axis]):
            affine[column, column] = header["spacings"][axis]
    if len(axes) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    origin = header.get("spaceorigin", [])[:3]
    affine[: len(origin), 3] = origin
    unit = (header.get("spaceunits") or header.get("units") or ["mm"])[-1]
    # Where the file names no space, ITK and Slicer take it for DICOM's.
    signs = TO_RAS.get(header.get("space", "").lower().removesuffix("-time"), (-1, -1, 1))
    affine[:3] *= MILLIMETRES.get(unit, 1) * np.array(signs)[:, None]
    return affine


def _values(stream: IO[bytes], header: dict[str, Any], dtype: np.dtype) -> np.ndarray:
    """pynrrd would inflate whatever the file holds, however little its header promises."""
    count, skip, encoding = math.prod(header["sizes"].tolist()), header.get("byteskip", 0), header["encoding"].lower()
    for _ in zip(range(header.get("lineskip", 0)), stream, strict=False):
        pass
    if encoding in ("ascii", "text", "txt"):
        return np.array(stream.read().split()[:count], float).astype(dtype)
    if encoding in ("gz", "gzip", "bz2", "bzip2"):
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream) if encoding[0] == "g" else bz2.BZ2File(stream))
    elif encoding != "raw":
        raise ImageError(f"the NRRD encoding {encoding} is not read")
    # A skip of -1 means that the voxels are the last thing in the file.
    if skip:
        stream.seek(*((skip, io.SEEK_CUR) if skip > 0 else (-count * dtype.itemsize, io.SEEK_END)))
    return read_array(stream, count, dtype)


def read_nrrd(file: File, window: Span | None) -> Scan:
    """An axis that is not in space holds colours if the header says so, and otherwise counts as time."""
    with file.open() as stream:
        header, start = _header(stream)
    if "datafile" in header:
        file, start = file.beside(header["datafile"]), 0
        count_file(file.size)
    sizes, dtype, space = header["sizes"].tolist(), _dtype(header), _spatial_axes(header)
    kinds = header.get("kinds", [""] * len(sizes))
    # ITK calls a colour picture's axis a vector.
    is_colour = [
        sizes[axis] in (3, 4) and (kind.lower().endswith("color") or (kind == "vector" and dtype == np.uint8))
        for axis, kind in enumerate(kinds)
    ]
    colour = [is_colour.index(True)] if any(is_colour) else []
    time = [axis for axis in range(len(sizes)) if axis not in space + colour]
    sides = (*(sizes[axis] for axis in space), 1, 1)[:3] + tuple(sizes[axis] for axis in time)
    geometry, channels = geometry_of(sides, _affine(header, space)), [sizes[axis] for axis in colour]
    reserve_volume(geometry, math.prod(channels), dtype)
    with file.open_stored() if start == 0 else file.open() as stream:
        stream.seek(start)
        voxels = _values(stream, header, dtype).reshape(sizes, order="F").transpose(space + time + colour)
    return scan_of(voxels.reshape(*geometry.shape, *channels, order="F"), geometry, window)
