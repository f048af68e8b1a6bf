"""NIfTI, its forerunner Analyze, and FreeSurfer's MGZ: 2-D to 4-D."""

import io
import logging
import math
from typing import Any

import nibabel
import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader

from oddspot.images.geometry import MILLIMETRES
from oddspot.images.readers.budget import count_file
from oddspot.images.readers.files import File, read_array
from oddspot.images.readers.formats import HEAD_BYTES, Format
from oddspot.images.readers.volume import geometry_of, reserve_volume, scan_of
from oddspot.images.scan import Scan, Span

UNITS = {1: "meter", 3: "micron"}

# nibabel prints each field that it repairs.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)


def _header(head: bytes, kind: Format) -> Any:
    """Without its extensions, whose lengths nibabel would believe."""
    if kind == "mgh":
        return MGHHeader.from_fileobj(io.BytesIO(head[:284]))
    if head[4:8] in (b"n+2\0", b"ni2\0"):
        return (nibabel.Nifti2Header if kind == "nifti" else nibabel.nifti2.Nifti2PairHeader)(head[:540])
    if head[344:348] in (b"n+1\0", b"ni1\0"):
        return (nibabel.Nifti1Header if kind == "nifti" else nibabel.nifti1.Nifti1PairHeader)(head[:348])
    return nibabel.Spm2AnalyzeHeader(head[:348])


def data_file(header: File) -> File:
    """The `.img` beside a `.hdr`."""
    name = header.path.name if header.path else ""
    stem, dot_hdr, rest = name.rpartition(".HDR" if ".HDR" in name else ".hdr")
    names = [f"{stem or name}{'.IMG' if dot_hdr.isupper() else '.img'}{end}" for end in (rest, "", ".gz")]
    return header.beside(next((one for one in names if header.path and header.path.with_name(one).exists()), names[0]))


def read_nifti(file: File, kind: Format, window: Span | None) -> Scan:
    """nibabel reads the header. The voxels are read here, as it would hold a gzipped volume twice."""
    with file.open() as stream:
        header = _header(stream.read(HEAD_BYTES), kind)
    if kind == "analyze":
        count_file((file := data_file(file)).size)
    unit = UNITS.get(int(header["xyzt_units"]) % 8, "mm") if isinstance(header, nibabel.Nifti1Header) else "mm"
    affine = header.get_best_affine().astype(float)
    affine[:3] *= MILLIMETRES[unit]
    sides, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    # ITK saves colour as a vector of three bytes, which NIfTI keeps on its fifth axis.
    is_vector = sides[3:] == (1, 3) and dtype == np.uint8
    channels, dtype = (len(dtype.names), dtype[0]) if dtype.names else (3 if is_vector else 1, dtype)
    # Analyze writers give a 3-D volume a fourth side of 1.
    geometry = geometry_of(sides[:3] if is_vector or (kind == "analyze" and sides[3:] == (1,)) else sides, affine, unit)
    reserve_volume(geometry, channels, dtype)
    with file.open() as stream:
        stream.seek(max(header.get_data_offset(), getattr(header, "single_vox_offset", 0) if kind == "nifti" else 0))
        values = read_array(stream, channels * math.prod(geometry.shape), dtype)
    if is_vector:
        voxels = values.reshape(*geometry.shape, channels, order="F")
    else:
        voxels = np.moveaxis(values.reshape(channels, *geometry.shape, order="F"), 0, -1)
    slope, intercept = header.get_slope_inter()
    return scan_of(voxels if channels > 1 else voxels[..., 0], geometry, window, slope or 1, intercept or 0)
