"""Tells a file's format by its first bytes, whatever its name."""

import re
from typing import Literal

from oddspot.images.readers.files import File

Format = Literal[
    "png", "jpeg", "pillow", "tiff", "heif", "npy", "dicom", "nifti", "analyze", "mgh", "nrrd", "metaimage",
    "zip", "video", "unsupported", "other",
]  # fmt: skip
HEAD_BYTES = 600

# The first that matches counts. A DICOM file's preamble may hold anything, even a TIFF header, so it comes first.
_SIGNATURES: tuple[tuple[Format, bytes], ...] = (
    ("dicom", rb".{128}DICM"),
    ("png", rb"\x89PNG\r\n\x1a\n"),
    ("jpeg", rb"\xff\xd8\xff"),
    ("pillow", rb"GIF8[79]a|RIFF....WEBP|\0\0\0\x0cjP  |\xff\x4f\xff\x51|BM.{12}[\x0c-\x7c]\0\0\0"),
    ("pillow", rb"P[1-6f]\s+(#|\d+\s)|....ftyp(avi[fs]|mif1.{4,24}avif)"),
    ("tiff", rb"II[*+]\0|MM\0[*+]"),
    ("heif", rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)"),
    ("npy", rb"\x93NUMPY"),
    ("nifti", rb".{344}n\+1\0|....n\+2\0"),
    ("analyze", rb"\x5c\x01\0\0|\0\0\x01\x5c|....ni2\0"),
    ("nrrd", rb"NRRD000"),
    ("metaimage", rb"(\w+ *=[^\n]*\n)*?(ObjectType *= *Image|NDims *=)"),
    ("mgh", rb"\0\0\0\x01(\0\0(?!\0\0)..){4}\0\0\0[\0\x01\x03\x04\x0a]"),
    ("zip", rb"PK\x03\x04"),
    # JPEG XL, OpenEXR, Photoshop, FITS, Zeiss, Nikon, Canon raw, QOI and Radiance.
    (
        "unsupported",
        rb"\xff\x0a|\0\0\0\x0cJXL |v/1\x01|8BPS|SIMPLE  =|ZISRAW|\xda\xce\xbe\x0a|....ftypcrx |qoif|#\?RAD",
    ),
    ("video", rb"RIFF....AVI |....ftyp(?!M4[AB])|\x1a\x45\xdf\xa3|FLV\x01|\0\0\x01[\xba\xb3]|\x30\x26\xb2\x75"),
    # Old DICOM files have no preamble, and start at their first tag.
    ("dicom", rb"[\x02\x08]\0.\0"),
)
_PATTERNS = [(name, re.compile(pattern, re.DOTALL)) for name, pattern in _SIGNATURES]


def sniff(file: File) -> Format:
    """The format of the file, or of what it holds if it is gzipped."""
    with file.open() as stream:
        head = stream.read(HEAD_BYTES)
    return next((name for name, pattern in _PATTERNS if pattern.match(head)), "other")
