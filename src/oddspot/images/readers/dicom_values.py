"""DICOM's stored values to what they measure, and those to grey."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset, pixels

from oddspot.errors import ImageError
from oddspot.images.readers.dicom_header import frame_tags, number, numbers
from oddspot.images.readers.dicom_stack import Slice
from oddspot.images.scan import Scan, Span
from oddspot.images.transforms.windows import scaled_by_tissue, span_of, stretch, stretched

AIR = -1024
# A multi-energy CT may measure atomic number, electron density or concentration.
NOT_HOUNSFIELD = ("Z_EFF", "ED", "EDW", "MGML", "PCT")
INT16 = np.iinfo(np.int16)


def _is_inverted(header: Dataset) -> bool:
    """A radiograph that is MONOCHROME1 must also say INVERSE, and the two then mean one inversion."""
    return header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"


def _is_hounsfield(header: Dataset) -> bool:
    kind = frame_tags(header, 0, "PixelValueTransformationSequence").get("RescaleType")
    return header.get("Modality") == "CT" and kind not in NOT_HOUNSFIELD


def _rescaled(stored: np.ndarray, header: Dataset, frame: int) -> np.ndarray:
    tags = frame_tags(header, frame, "PixelValueTransformationSequence")
    if 0x00283000 in tags and tags.ModalityLUTSequence:
        return pixels.apply_modality_lut(stored.astype(np.int32), tags)
    slope, intercept = numbers(tags, "RescaleSlope"), numbers(tags, "RescaleIntercept")
    if not (slope or intercept):
        tags = frame_tags(header, frame, "RealWorldValueMappingSequence")
        tags = (tags.get("RealWorldValueMappingSequence") or [tags])[0]
        slope, intercept = numbers(tags, "RealWorldValueSlope"), numbers(tags, "RealWorldValueIntercept")
        # No window refers to these values, so they serve only where the scale comes from the tissue.
        if not slope or header.get("Modality") not in ("MR", "PT"):
            return stored
    gain, offset = (slope or (1.0,))[0] or 1.0, (intercept or (0.0,))[0]
    # Whole numbers, as in nearly all CT, take half the memory of floats.
    is_whole = gain == 1 and offset.is_integer() and stored.dtype.kind != "f" and abs(offset) <= INT16.max
    if is_whole and INT16.min <= int(stored.min()) + offset and int(stored.max()) + offset <= INT16.max:
        return np.add(stored, np.int16(offset), dtype=np.int16, casting="unsafe")
    return stored.astype(np.float32) * np.float32(gain) + np.float32(offset)


def _padding(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    if not (ends := numbers(header, "PixelPaddingValue") or numbers(header, "FloatPixelPaddingValue")):
        return None
    ends += numbers(header, "PixelPaddingRangeLimit") or numbers(header, "FloatPixelPaddingRangeLimit")
    # Writers often store the tag as unsigned beside signed pixels, or the reverse.
    values = np.array(ends, stored.dtype if stored.dtype.kind == "f" else np.int64).astype(stored.dtype)
    padded = (stored >= values.min()) & (stored <= values.max())
    # Padding lies around the picture. Where no edge has the value, the tag is left over from another image.
    return padded if padded[[0, -1]].any() or padded[:, [0, -1]].any() else None


def _shuttered(shape: tuple[int, ...], header: Dataset, frame: int) -> np.ndarray | None:
    tags = frame_tags(header, frame, "FrameDisplayShutterSequence")
    if 0x00181600 not in tags or not tags.ShutterShape:
        return None
    # The standard counts rows and columns from 1.
    hidden, (rows, columns) = np.zeros(shape, bool), np.ogrid[1 : shape[0] + 1, 1 : shape[1] + 1]
    for kind in np.ravel(tags.ShutterShape):
        if kind == "RECTANGULAR":
            hidden |= rows < number(tags, "ShutterUpperHorizontalEdge", 1)
            hidden |= rows > number(tags, "ShutterLowerHorizontalEdge", shape[0])
            hidden |= columns < number(tags, "ShutterLeftVerticalEdge", 1)
            hidden |= columns > number(tags, "ShutterRightVerticalEdge", shape[1])
        elif kind == "CIRCULAR":
            row, column = numbers(tags, "CenterOfCircularShutter")
            hidden |= (rows - row) ** 2 > number(tags, "RadiusOfCircularShutter", np.inf) ** 2 - (columns - column) ** 2
        elif kind == "POLYGONAL":
            corners = np.reshape(numbers(tags, "VerticesOfThePolygonalShutter"), (-1, 2))[:, ::-1] - 1
            ImageDraw.Draw(outside := Image.new("1", (shape[1], shape[0]), 1)).polygon(corners.ravel().tolist(), fill=0)
            hidden |= np.asarray(outside)
        else:
            raise ImageError("a bitmap shutter is not read")
    return hidden


def values_of(stored: np.ndarray, header: Dataset, frame: int) -> np.ndarray:
    """One frame in the modality's units, or in colour. Padding, and what a shutter hides, is as dark as no tissue."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, header)[..., :3]
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    if stored.ndim == 3:
        return stored
    values = _rescaled(stored, header, frame)
    for hidden in (_padding(stored, header), _shuttered(stored.shape, header, frame)):
        if hidden is None:
            continue
        if _is_inverted(header):
            values = np.where(hidden, values.max(where=~hidden, initial=values.min()), values)
        elif not _is_hounsfield(header) or values.dtype == np.uint8:
            values = np.where(hidden, values.min(where=~hidden, initial=0), values)
        elif (hidden := hidden & (values > AIR)).any():
            values = np.where(hidden, np.int16(AIR), values)
    return values


def _window_of(one: Slice) -> Span | None:
    tags = frame_tags(one.header, one.origin.frame, "FrameVOILUTSequence")
    centre, width = numbers(tags, "WindowCenter"), number(tags, "WindowWidth", 0)
    return span_of(centre[0], width) if centre and 0 < width < np.inf else None


def series_window(slices: Sequence[Slice]) -> Span | None:
    """A window belongs to its slice. The series takes the one that most slices share, or one that holds them all."""
    windows = Counter(window for one in slices if (window := _window_of(one)))
    if not windows:
        return None
    commonest, count = windows.most_common(1)[0]
    lows, highs = zip(*windows, strict=True)
    return commonest if 2 * count > windows.total() else (min(lows), max(highs))


def _as_the_header_shows_it(scan: Scan, tags: Dataset) -> Scan:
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


def _inverted(scan: Scan, white: float) -> Scan:
    return replace(scan, convert=lambda frame: np.float32(white) - scan.convert(frame))


def shown(scan: Scan, slices: Sequence[Slice], window: Span | None) -> Scan:
    """A grey scan on one scale for all its slices, with white for dense or bright."""
    middle = slices[len(slices) // 2]
    header, modality = middle.header, middle.header.get("Modality")
    if header.get("PresentationLUTSequence"):
        raise ImageError("a presentation lookup table is not read; export the image without it")
    is_inverted = _is_inverted(header)
    if window:
        scan = stretched(scan, window, clip=True)
    elif _is_hounsfield(header) and scan.units != "display" and not is_inverted:
        return replace(scan, units="hounsfield")
    elif modality == "MR" or (modality == "PT" and len(slices) > 1):
        # PET is often shown dark on white, but its values still rise with activity.
        scan = _inverted(scan, scan.sample().max()) if is_inverted and modality == "MR" else scan
        return scaled_by_tissue(scan, scan.sample())
    else:
        scan = _as_the_header_shows_it(scan, frame_tags(header, middle.origin.frame, "FrameVOILUTSequence"))
    if not is_inverted:
        return scan
    return _inverted(scan, 255 if scan.units == "display" else 2 ** header.get("BitsStored", 0) - 1)
