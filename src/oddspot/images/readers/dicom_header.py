"""What a DICOM header says of its frames: where they lie, and whether they are a scan at all."""

import io
import math
import re
import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import numpy as np
import pydicom
from pydicom import Dataset, uid

from oddspot.errors import ImageError
from oddspot.images.readers.files import File, Inflated, unpacked

Vector = tuple[float, ...]

NO_PICTURE, LOCALISER, SCREEN_CAPTURE = "non-image DICOM object", "localiser", "screen capture"
# It is taken for a screen capture only in the study of a volume.
SECONDARY_CAPTURE = "secondary capture"
# Their pixels are not pictures of the patient.
NOT_SCANS = {
    "RTDOSE": "dose grid",
    "SEG": "segmentation",
    uid.RTDoseStorage: "dose grid",
    uid.SegmentationStorage: "segmentation",
}
CROSS_SECTIONAL = ("CT", "MR", "PT")
# MR has no defined term for a localiser, so it is known by the names that the makers give it.
LOCALISER_NAME = re.compile(r"locali[sz]er|scout|topogram|^\W*(smart)?survey|3.?pl(ane)?.?loc", re.IGNORECASE)
SCREEN_TYPES = {"SCREEN SAVE", "SCREEN_SAVE", "SCREENSHOT", "SCREEN CAPTURE", "DOSE_INFO", "DOSE REPORT"}
UNDEFINED_LENGTH = 0xFFFFFFFF

# pydicom's warnings quote the values that it finds malformed, and those may be a patient's.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def _check_deflated(stream: IO[bytes], size: int) -> None:
    """pydicom inflates such a file whole, whatever it grows to."""
    head = stream.read(1024)
    if uid.DeflatedExplicitVRLittleEndian.encode() in head and head[132:136] == b"\2\0\0\0":
        stream.seek(144 + struct.unpack_from("<I", head, 140)[0])
        unpacked(io.BufferedReader(Inflated(stream, has_header=False)), size)
    stream.seek(0)


def _with_syntax(dataset: Dataset) -> Dataset:
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def read_dataset(file: File, *, pixels: bool = True) -> Dataset:
    """A file's header, with or without its pixel data."""
    with file.open_whole() as stream:
        _check_deflated(stream, file.size)
        return _with_syntax(pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True))


def _holds_its_pixels(stream: IO[bytes], header: Dataset) -> bool:
    """Follows the lengths of the pixel data, at whose tag the stream stands, to see if the file is that long."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        return True
    length_of = struct.Struct(">I" if syntax == uid.ExplicitVRBigEndian else "<I").unpack
    try:
        element = stream.read(8)
        (length,) = length_of(stream.read(4) if element[4:6] in (b"OB", b"OW", b"OF", b"OD", b"UN") else element[4:])
        if length != UNDEFINED_LENGTH:
            return stream.tell() + length <= stream.seek(0, io.SEEK_END)
        while (item := stream.read(8)).startswith(b"\xfe\xff\x00\xe0"):
            stream.seek(length_of(item[4:])[0], io.SEEK_CUR)
    except struct.error:
        return False
    return item.startswith(b"\xfe\xff\xdd\xe0")


def survey(file: File, tags: Sequence[int]) -> tuple[Dataset, bool]:
    """Only these tags of a file, and whether all its pixel data is there."""
    with file.open_whole() as stream:
        _check_deflated(stream, file.size)
        header = _with_syntax(pydicom.dcmread(stream, stop_before_pixels=True, force=True, specific_tags=list(tags)))
        return header, "Rows" in header and "Columns" in header and _holds_its_pixels(stream, header)


def frame_count(header: Dataset) -> int:
    """The frames that it stores."""
    return int(header.get("NumberOfFrames") or 1)


def image_type(header: Dataset) -> set[str]:
    """The terms of Image Type."""
    terms = header.get("ImageType") or ()
    return {terms} if isinstance(terms, str) else set(terms)


def sop_class(header: Dataset) -> uid.UID:
    """What kind of object it is, or "" if it does not say."""
    return uid.UID(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or "")


def not_a_scan(header: Dataset) -> str | None:
    """The kind of object, if it can never be scored. An image cut off before its size is still an image."""
    kind = sop_class(header)
    if named := NOT_SCANS.get(kind) or NOT_SCANS.get(str(header.get("Modality"))):
        return named
    # A UID that is cut off has no name, and nor has a maker's private one.
    is_known = kind.name != kind or (kind.is_private and "Modality" in header)
    holds_image = "Image Storage" in kind.name or kind in (uid.ParametricMapStorage, uid.EnhancedUSVolumeStorage)
    is_spectrum = kind == uid.MRSpectroscopyStorage
    return NO_PICTURE if is_spectrum or ("Rows" not in header and kind and is_known and not holds_image) else None


def side_picture(header: Dataset, *, is_placed: bool) -> str | None:
    """The kind of picture, if it is one that a scanner saves beside the scan."""
    terms, modality = image_type(header), header.get("Modality")
    is_named = modality in CROSS_SECTIONAL and LOCALISER_NAME.search(str(header.get("SeriesDescription") or ""))
    if is_named or terms & {"LOCALIZER", "SCOUT"}:
        return LOCALISER
    # Many radiographs and photographs are secondary captures too, so the class alone says nothing.
    is_capture = "Secondary Capture" in sop_class(header).name and not is_placed
    is_screen = is_capture and modality in (*CROSS_SECTIONAL, "OT", "SC", "SR", "DOC")
    return SCREEN_CAPTURE if terms & SCREEN_TYPES else SECONDARY_CAPTURE if is_screen else None


def frame_tags(header: Dataset, frame: int, group: str) -> Dataset:
    """Enhanced files keep in a functional group, per frame or shared, what others keep at the top."""
    for tag, index in ((0x52009230, frame), (0x52009229, 0)):
        if tag in header and index < len(groups := header[tag].value) and (items := groups[index].get(group)):
            return items[0]
    return header


def numbers(tags: Dataset, keyword: str) -> Vector:
    """A tag's values. There are none if it is absent or empty."""
    element: Any = tags.get_item(_tag(keyword))
    if element is None or element.value is None:
        return ()
    # pydicom takes ten times as long to make its objects of decimal strings, and a series has thousands.
    if element.is_raw and pydicom.datadict.dictionary_VR(element.tag) in ("DS", "IS"):
        values = element.value.strip(b" \0").split(b"\\") if element.value.strip(b" \0\\") else ()
    else:
        values = np.ravel(tags[element.tag].value) if tags[element.tag].VM else ()
    try:
        return tuple(map(float, values))
    except ValueError:
        raise ImageError(f"its {keyword} is not a number") from None


@lru_cache
def _tag(keyword: str) -> pydicom.tag.BaseTag:
    return pydicom.tag.Tag(keyword)


def number(tags: Dataset, keyword: str, default: float) -> float:
    """A tag's first value."""
    return (numbers(tags, keyword) or (default,))[0]


def spacing_of(header: Dataset, frame: int = 0) -> tuple[float, float] | None:
    """A pixel's height and width in millimetres: in the patient if that is known, and else on the detector."""
    tags = frame_tags(header, frame, "PixelMeasuresSequence")
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing"):
        if len(spacing := numbers(tags, keyword)) == 2 and all(0 < side < math.inf for side in spacing):
            return spacing[0], spacing[1]
    return None


@lru_cache
def normal_of(directions: Vector) -> np.ndarray:
    """The unit vector at right angles to a plane."""
    normal = np.cross(directions[:3], directions[3:])
    return normal / (np.linalg.norm(normal) or 1)


@dataclass(frozen=True)
class Plane:
    """A frame's place: its first pixel, the directions of its rows and columns, and its pixels' height and width."""

    position: np.ndarray
    directions: Vector
    spacing: tuple[float, float]


def _distance_from_first(header: Dataset, frame: int) -> float | None:
    """Older multi-frame files give one position, and the way from it to each frame."""
    if offsets := numbers(header, "GridFrameOffsetVector"):
        return offsets[frame] - offsets[0]
    step = number(header, "SpacingBetweenSlices", 0)
    if step and (slices := numbers(header, "SliceVector")):
        return (slices[frame] - 1) * step
    return frame * step if step and "FrameTime" not in header and "FrameTimeVector" not in header else None


def plane_of(header: Dataset, frame: int = 0) -> Plane | None:
    """Where a frame lies, if the header says."""
    placed = frame_tags(header, frame, "PlanePositionSequence")
    facing = frame_tags(header, frame, "PlaneOrientationSequence")
    is_enhanced = placed is not header
    if 0x00200032 not in placed and "RECON TOMO" in image_type(header) and header.get("DetectorInformationSequence"):
        placed = facing = header.DetectorInformationSequence[0]
    position, directions = numbers(placed, "ImagePositionPatient"), numbers(facing, "ImageOrientationPatient")
    if (len(position), len(directions)) != (3, 6) or not math.isfinite(sum(position + directions)):
        return None
    distance = _distance_from_first(header, frame) if frame and not is_enhanced else 0
    if distance is None or not (normal := normal_of(directions)).any():
        return None
    return Plane(position + distance * normal, directions, spacing_of(header, frame) or (1, 1))
