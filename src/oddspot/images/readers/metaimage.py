"""ITK's MetaImage files: `.mha`, or a `.mhd` header with its voxels beside it."""

import io
import math
from typing import IO

import numpy as np

from oddspot.errors import ImageError
from oddspot.images.geometry import LPS_TO_RAS
from oddspot.images.readers.budget import count_file
from oddspot.images.readers.files import File, Inflated, read_array
from oddspot.images.readers.volume import geometry_of, reserve_volume, scan_of
from oddspot.images.scan import Scan, Span

TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4", "ULONG": "u4",
    "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip
MOST_HEADER_LINES, LONGEST_LINE = 10_000, 2**16


def _header(stream: IO[bytes]) -> dict[str, str]:
    """Lines of `name = value`. The last names the data file, and attached voxels follow it."""
    header = {}
    for _ in range(MOST_HEADER_LINES):
        name, _, value = stream.readline(LONGEST_LINE).decode(errors="replace").partition("=")
        header[name.strip()] = value.strip()
        if "ElementDataFile" in header:
            return header
    raise ImageError("its header is damaged or cut off")


def _detached(file: File, header: dict[str, str]) -> File | None:
    name = header["ElementDataFile"]
    if name.upper().startswith("LIST") or "%" in name:
        raise ImageError("a MetaImage with a file to each slice is not read; save it as .mha")
    return None if name.upper() == "LOCAL" else file.beside(name)


def data_file(file: File) -> File | None:
    """The file that holds the voxels, if the header does not."""
    with file.open() as stream:
        return _detached(file, _header(stream))


def _numbers(header: dict[str, str], *synonyms: str) -> np.ndarray | None:
    return next((np.array(header[name].split(), float) for name in synonyms if name in header), None)


def _says(header: dict[str, str], *synonyms: str) -> bool:
    return any(header.get(name, "").lower() in ("true", "t", "1") for name in synonyms)


def _affine(header: dict[str, str], dimensions: int) -> np.ndarray:
    affine, space = np.eye(4), min(dimensions, 3)
    # Each row of the matrix is the direction of one axis.
    if (directions := _numbers(header, "TransformMatrix", "Rotation", "Orientation")) is not None:
        affine[:space, :space] = directions.reshape(dimensions, dimensions)[:space, :space].T
    if (spacing := _numbers(header, "ElementSpacing", "ElementSize")) is not None:
        affine[:space, :space] *= spacing[:space]
    if (origin := _numbers(header, "Offset", "Position", "Origin")) is not None:
        affine[:space, 3] = origin[:space]
    return LPS_TO_RAS @ affine


def read_metaimage(file: File, window: Span | None) -> Scan:
    """Three or four bytes to a voxel are colours. Any other channels count as time."""
    with file.open() as stream:
        header, start = _header(stream), stream.tell()
    if detached := _detached(file, header):
        file, start = detached, 0
        count_file(file.size)
    element = header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if element not in TYPES or header.get("BinaryData", "").lower() == "false":
        raise ImageError("a MetaImage of this type, or written as text, is not read")
    is_big_endian = _says(header, "BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    dtype = np.dtype(TYPES[element]).newbyteorder(">" if is_big_endian else "<")
    sides, channels = tuple(map(int, header["DimSize"].split())), int(header.get("ElementNumberOfChannels", 1))
    colours = (channels,) if channels in (3, 4) and dtype == np.uint8 else ()
    time = sides[3:] + ((channels,) if channels != 1 and not colours else ())
    geometry = geometry_of((*sides, 1, 1)[:3] + time, _affine(header, len(sides)))
    reserve_volume(geometry, math.prod(colours), dtype)
    count, skip = channels * math.prod(sides), int(header.get("HeaderSize", 0))
    is_compressed = _says(header, "CompressedData")
    with file.open_stored() if detached and is_compressed else file.open() as stream:
        # A header size of -1 means that the voxels are the last thing in the file.
        stream.seek(*((-count * dtype.itemsize, io.SEEK_END) if skip < 0 else (skip or start,)))
        values = read_array(io.BufferedReader(Inflated(stream)) if is_compressed else stream, count, dtype)
    voxels = np.moveaxis(values.reshape(channels, *sides, order="F"), 0, -1)
    voxels = voxels.reshape(*geometry.shape, *colours, order="F")
    slope, intercept = (header.get(f"ElementToIntensityFunction{name}") for name in ("Slope", "Offset"))
    return scan_of(voxels, geometry, window, float(slope or 1), float(intercept or 0))
