"""DICOM pixels to values. Nothing but pixels and geometry leaves this module."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, pixels

from oddspot.errors import ImageError
from oddspot.images.readers.dicom_series import Plane, arrange, frame_count, frame_tags, plane_of, read_header
from oddspot.images.scan import Scan, Span, check_size
from oddspot.images.transforms.windows import scaled_by_tissue, span_of, stretch, stretched


def _rescaled(stored: np.ndarray, header: Dataset, frame: int) -> np.ndarray:
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, header)[..., :3]
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    if stored.ndim == 3:
        return stored
    tags = frame_tags(header, frame, "PixelValueTransformationSequence")
    values = pixels.apply_modality_lut(stored, tags)
    if values.dtype != np.float64:
        return values
    # Whole numbers, as in nearly all CT, take half the memory of floats.
    narrow = values.astype(np.int16)
    return narrow if np.array_equal(narrow, values) else values.astype(np.float32)


def _frames(path: Path) -> Iterator[np.ndarray]:
    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    for index, stored in enumerate(pixels.iter_pixels(dataset)):
        yield _rescaled(stored, dataset, index)


def _header_window(header: Dataset) -> Span | None:
    tags = frame_tags(header, 0, "FrameVOILUTSequence")
    if tags.get("WindowCenter") is None or tags.get("WindowWidth") is None:
        return None
    centre, width = (float(np.ravel(tags.get(name))[0]) for name in ("WindowCenter", "WindowWidth"))
    return span_of(centre, width) if width > 0 else None


def _as_the_header_shows_it(scan: Scan, header: Dataset) -> Scan:
    tags = frame_tags(header, 0, "FrameVOILUTSequence")
    if tags.get("VOILUTSequence"):
        white = 2 ** tags.VOILUTSequence[0].LUTDescriptor[2] - 1
        looked_up = replace(scan, convert=lambda frame: pixels.apply_voi(frame.astype(np.int32), tags))
        return stretched(looked_up, (0, white), clip=False)
    if (span := scan.header_window) is None:
        return scan
    if tags.get("VOILUTFunction") == "SIGMOID":
        return replace(
            scan,
            units="display",
            convert=lambda frame: 127.5 * (1 + np.tanh(stretch(frame, span, clip=False) * 2 / 255 - 1)),
        )
    return stretched(scan, span, clip=True)


def _shown(scan: Scan, header: Dataset, window: Span | None) -> Scan:
    inverted = header.PhotometricInterpretation == "MONOCHROME1"
    if window:
        scan = stretched(scan, window, clip=True)
    elif header.get("Modality") == "CT" and scan.units != "display" and not inverted:
        return replace(scan, units="hounsfield")
    elif header.get("Modality") == "MR":
        scan = scaled_by_tissue(scan)
    else:
        scan = _as_the_header_shows_it(scan, header)
    if not inverted:
        return scan
    white = np.float32(255 if scan.units == "display" else 2**header.BitsStored - 1)
    return replace(scan, convert=lambda frame: white - scan.convert(frame))


def _decode(paths: Sequence[Path], labels: Sequence[str], order: list[int], shape: tuple[int, ...]) -> np.ndarray:
    """All frames in one array, placed by `order`, in the narrowest type that holds them."""
    places, stack, read = np.argsort(order), None, 0
    for path, label in zip(paths, labels, strict=True):
        try:
            for values in _frames(path):
                if stack is None:
                    stack = np.empty((*shape, *values.shape[2:]), values.dtype.newbyteorder("="))
                stack = stack.astype(np.result_type(stack, values), copy=False)
                stack[places[read]] = values
                read += 1
        except Exception as error:
            where = f"{label}: " if len(paths) > 1 else ""
            raise ImageError(f"{where}cannot decode the DICOM pixels: {error}") from error
    if stack is None or read < len(order):
        raise ImageError(f"it holds {read} of the {len(order)} frames that its header promises")
    return stack


def read_dicom(paths: Sequence[Path], labels: Sequence[str], window: Span | None) -> Scan:
    """One file, or the files of one series in order."""
    header = read_header(paths[0])
    if "Rows" not in header or "Columns" not in header:
        raise ImageError("this DICOM object holds no picture, or is cut off")
    count = len(paths) * frame_count(header)
    check_size(header.Rows, header.Columns, count)
    planes: list[Plane | None] = (
        [plane_of(read_header(path)) for path in paths]
        if len(paths) > 1
        else [plane_of(header, frame) for frame in range(count)]
    )
    order, geometry = arrange(planes, header.Rows, header.Columns) or (list(range(count)), None)
    stack = _decode(paths, labels, order, (count, header.Rows, header.Columns))
    scan = Scan(stack, "display" if stack.dtype == np.uint8 else "counts", header_window=_header_window(header))
    if geometry:
        volume = stack.reshape(*geometry.shape[::-1], *stack.shape[3:])
        scan.stored, scan.geometry = geometry.slices(np.moveaxis(volume, range(4), (3, 2, 1, 0))), geometry
        files = np.broadcast_to(np.reshape(order, geometry.shape[:1:-1]).T, geometry.shape)
        views = geometry.slices(files)
        # A series that is cut across its files has no one file to a slice.
        if len(paths) > 1 and views[0][0, 0] == views[0][-1, -1]:
            scan.frame_paths = [labels[view[0, 0]] for view in views]
    return scan if stack.ndim == 4 else _shown(scan, header, window)
