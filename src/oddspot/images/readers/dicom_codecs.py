"""DICOM pixel data to stored values, whatever its compression."""

import re
import struct
from collections.abc import Iterator
from itertools import islice

import imagecodecs
import numpy as np
from pydicom import Dataset, encaps, pixels, uid

from oddspot.errors import ImageError
from oddspot.images.readers.dicom_header import frame_count

COLOUR_SPACES = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR", "RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")
LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
# The markers that give a JPEG's size: baseline, extended, progressive, lossless and JPEG-LS.
START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
SAYS_YCBCR = re.compile(rb"JFIF\0|Adobe.{6}\x01", re.DOTALL)
JPEG_2000_START = b"\xff\x4f\xff\x51"


def _stream_shape(stream: bytes) -> tuple[int, int, int]:
    """Rows, columns and samples by the stream's own header, which is what its decoder goes by."""
    if not stream.startswith(b"\xff\xd8"):
        right, bottom, left, top, samples = struct.unpack_from(">4I16xH", stream, stream.index(JPEG_2000_START) + 8)
        return bottom - top, right - left, samples
    place = 2
    while stream[place + 1] not in START_OF_FRAME:
        place += 1 if stream[place + 1] == 0xFF else 2 + struct.unpack_from(">H", stream, place + 2)[0]
    return struct.unpack_from(">HHB", stream, place + 5)


def _jpeg(stream: bytes, dataset: Dataset, syntax: uid.UID) -> tuple[np.ndarray, bool]:
    """The values, and whether they are still luminance and chrominance."""
    # libjpeg paints grey what is missing, and says nothing.
    if b"\xff\xd9" not in stream[-32:] and stream.rfind(b"\xff\xd9") < stream.rfind(b"\xff\xda"):
        raise ImageError("a frame is cut off")
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR")
    if dataset.SamplesPerPixel == 1:
        return imagecodecs.jpeg_decode(stream), False
    # A stream that names its colour space is believed. Otherwise the header says.
    if syntax in LOSSY_JPEG and (is_ybr or SAYS_YCBCR.search(stream, 0, 512)):
        return imagecodecs.jpeg8_decode(stream), False
    return imagecodecs.jpeg8_decode(stream, colorspace="RGB", outcolorspace="RGB"), is_ybr


def _decompress(stream: bytes, dataset: Dataset, syntax: uid.UID) -> np.ndarray:
    rows, columns, samples = shape = (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    if syntax == uid.RLELossless:
        dtype = np.dtype(f"u{dataset.BitsAllocated // 8}")
        # A writer may pad each of the segments, of which there is one to each byte of a pixel.
        planes = imagecodecs.dicomrle_decode(stream, dtype, out=(rows * columns + 2) * samples * dtype.itemsize)
        values = np.frombuffer(planes, dtype).reshape(samples, -1)[:, : rows * columns].T
    elif syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        raise ImageError(f"the transfer syntax {syntax.name} is not read")
    elif _stream_shape(stream) != shape:
        raise ImageError(f"a frame is not of the header's size, {columns} x {rows}")
    elif syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(stream)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(stream)
    else:
        values, is_ybr = _jpeg(stream, dataset, syntax)
    values = values.reshape(shape if samples > 1 else shape[:2])
    return pixels.convert_color_space(values, "YBR_FULL", "RGB") if is_ybr else values


def _stored_bits(values: np.ndarray, dataset: Dataset, high_bit: int) -> np.ndarray:
    """Only the bits that the header says hold the value, with the sign that it says they have."""
    width = max(values.itemsize, dataset.BitsAllocated // 8)
    values = values.astype(f"{values.dtype.kind}{width}", copy=False).view(
        f"{'ui'[dataset.PixelRepresentation]}{width}"
    )
    spare = 8 * width - dataset.BitsStored
    if spare <= 0:
        return values
    values = values << (8 * width - 1 - high_bit)
    values >>= spare
    return values


def stored_frames(dataset: Dataset) -> Iterator[np.ndarray]:
    """Each frame's stored values, with colour as RGB."""
    syntax, count = dataset.file_meta.TransferSyntaxUID, frame_count(dataset)
    if (
        space := dataset.get("PhotometricInterpretation")
    ) not in COLOUR_SPACES and syntax not in uid.MPEGTransferSyntaxes:
        raise ImageError(f"the photometric interpretation {str(space)[:16]} is not read")
    bits = dataset.get("BitsStored") or 0
    # Writers that leave High Bit at 15 for 12 low bits are told from the truth by those bits being in use.
    high_bit = dataset.get("HighBit") or 0
    high_bit = high_bit if bits <= high_bit < dataset.BitsAllocated else bits - 1
    is_plain = syntax in uid.UncompressedTransferSyntaxes
    if is_plain:
        frames = pixels.iter_pixels(dataset, correct_unused_bits=False, view_only=space.startswith("MONO") and bits > 8)
    else:
        streams = encaps.generate_frames(dataset.PixelData, number_of_frames=count)
        frames = (_decompress(stream, dataset, syntax) for stream in streams)
    for values in islice(frames, count):
        if bits == 1 and values.dtype == np.uint8:
            yield values * np.uint8(255)
        elif values.dtype.kind == "f":
            yield values
        elif (
            not is_plain
            and syntax not in (uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1)
            and (values.dtype.kind == "ui"[dataset.PixelRepresentation])
        ):
            # These codecs hold no spare bits, and a lossy one may overshoot the header's.
            yield values.astype(f"{values.dtype.kind}{max(values.itemsize, dataset.BitsAllocated // 8)}", copy=False)
        else:
            is_shifted = is_plain and high_bit >= bits and not (values & (2 ** (high_bit + 1 - bits) - 1)).any()
            yield _stored_bits(values, dataset, high_bit if is_shifted else bits - 1)
