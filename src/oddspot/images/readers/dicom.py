"""DICOM files to a scan. Nothing but pixels and geometry leaves this module."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pydicom import Dataset, uid

from oddspot.errors import ImageError
from oddspot.images.readers import dicom_header as headers
from oddspot.images.readers.budget import reserve
from oddspot.images.readers.dicom_codecs import stored_frames
from oddspot.images.readers.dicom_mosaic import unpack
from oddspot.images.readers.dicom_series import slices_of, sort_files, volumes_in, without_side_pictures
from oddspot.images.readers.dicom_stack import Slice, geometry_of, missing_slices
from oddspot.images.readers.dicom_values import series_window, shown, values_of
from oddspot.images.readers.files import File
from oddspot.images.readers.formats import sniff
from oddspot.images.scan import LazyFrames, Scan, Span, check_size

PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)


def _cause(error: Exception) -> str:
    """pydicom quotes the bytes that it cannot parse, and those may be a patient's name."""
    cause = re.split(r"""\bb['"]""", " ".join(str(error).split()))[0] or type(error).__name__
    return cause if isinstance(error, ImageError) else f"cannot decode the DICOM pixels: {cause[:200]}"


def _check(dataset: Dataset) -> None:
    if kind := headers.not_a_scan(dataset):
        raise ImageError(f"it is a {kind}, not a scan")
    if "Rows" not in dataset or "Columns" not in dataset or not any(tag in dataset for tag in PIXEL_TAGS):
        raise ImageError("this DICOM object holds no picture, or is cut off")
    if headers.sop_class(dataset) == uid.VLWholeSlideMicroscopyImageStorage and headers.frame_count(dataset) > 1:
        raise ImageError("a whole-slide image in DICOM is not read; convert it to a tiled TIFF")
    check_size(dataset.Rows, dataset.Columns, headers.frame_count(dataset))


def _reserve(dataset: Dataset, files: int) -> None:
    is_colour = dataset.get("PhotometricInterpretation") == "PALETTE COLOR" or dataset.get("SamplesPerPixel") != 1
    tags = headers.frame_tags(dataset, 0, "PixelValueTransformationSequence")
    slope = headers.number(tags, "RescaleSlope", 0)
    depth = max(dataset.BitsAllocated // 8, 1 if slope == 0 else 2 if slope == 1 else 4)
    frames = files * headers.frame_count(dataset)
    reserve(dataset.Rows, dataset.Columns, frames, 3 if is_colour else 1, f"u{depth}", decoder=8)


def _decode(dataset: Dataset, file: int) -> Iterator[tuple[np.ndarray, Slice]]:
    promised, count = slices_of(dataset, file), 0
    for stored, one in zip(stored_frames(dataset), promised, strict=False):
        values, count = values_of(stored, dataset, one.origin.frame), count + 1
        if len(promised) == 1 and "MOSAIC" in headers.image_type(dataset):
            unpacked = unpack(values, dataset, one.plane)
            check_size(unpacked[0][0].shape[0], unpacked[0][0].shape[1], len(unpacked))
            yield from ((tile, replace(one, plane=plane)) for tile, plane in unpacked)
        else:
            yield values, one
    if count < len(promised):
        raise ImageError(f"it holds {count} of the {len(promised)} frames that its header promises")


@dataclass
class _Frames:
    """Decoded frames in one array, of the narrowest type that holds them, and the row of each slice."""

    array: np.ndarray = field(default_factory=lambda: np.empty(0))
    rows: dict[Slice, int] = field(default_factory=dict)

    def add(self, values: np.ndarray, one: Slice, expected: int) -> None:
        if not self.rows:
            self.array = np.empty((expected, *values.shape), values.dtype.newbyteorder("="))
        elif values.shape != self.array.shape[1:]:
            raise ImageError("its size differs from the other slices'")
        if len(self.rows) == len(self.array):
            self.array = np.concatenate([self.array, np.empty_like(self.array)])
        self.array = self.array.astype(np.result_type(self.array, values), copy=False)
        self.array[len(self.rows)] = values
        self.rows[one] = len(self.rows)

    def of(self, slices: Sequence[Slice]) -> np.ndarray:
        """A view where the slices are evenly spread over the rows, as they nearly always are."""
        rows = [self.rows[one] for one in slices]
        view = slice(rows[0], None, rows[1] - rows[0] if len(rows) > 1 else 1)
        is_even = list(range(len(self.rows))[view][: len(rows)]) == rows
        return self.array[view][: len(rows)] if is_even else self.array[rows]


def _decode_all(files: Sequence[File]) -> tuple[_Frames, str | None]:
    """One broken file does not cost a series its other slices."""
    frames, failures, size = _Frames(), [], None
    for index, file in enumerate(files):
        try:
            dataset = headers.read_dataset(file)
            # The first file speaks for the series, so no other may be larger.
            if size is None:
                _check(dataset)
                _reserve(dataset, len(files))
                size = (dataset.Rows, dataset.Columns)
            elif (dataset.Rows, dataset.Columns) != size:
                raise ImageError("its size differs from the other slices'")
            count = headers.frame_count(dataset)
            check_size(*size, len(frames.rows) + count if count > 1 else 1)
            for values, one in _decode(dataset, index):
                frames.add(values, one, len(files) * count)
            for tag in PIXEL_TAGS:
                dataset.pop(tag, None)
        except Exception as error:
            if len(files) == 1 or (isinstance(error, ImageError) and "past the limit" in str(error)):
                raise ImageError(_cause(error)) from None
            failures.append(f"{file.label}: {_cause(error)}")
    if failures and len(frames.rows) < 2:
        raise ImageError(failures[0])
    more = f", and {len(failures) - 1} more" if len(failures) > 1 else ""
    return frames, f"a slice is broken ({failures[0]}){more}" if failures else None


def _scan(stack: np.ndarray, slices: list[Slice], labels: list[str], window: Span | None, *, is_volume: bool) -> Scan:
    header = slices[0].header
    units = "display" if stack.dtype == np.uint8 else "counts"
    scan = Scan(stack, units, header_window=series_window(slices), origins=[one.origin for one in slices])  # type: ignore[arg-type]
    files = [one.origin.file for one in slices]
    if is_volume:
        geometry = geometry_of(slices, *stack.shape[1:3])
        stored = geometry.slices(np.moveaxis(stack[None], range(4), (3, 2, 1, 0)))
        scan = replace(scan, stored=stored, geometry=geometry, problem=missing_slices(slices))
        views = geometry.slices(np.broadcast_to(np.reshape(files, (-1, 1)), geometry.shape))
        # A series that is cut across its files has no one file to a slice.
        files = [view[0, 0] for view in views] if views[0][0, 0] == views[0][-1, -1] else []
    elif spacing := headers.spacing_of(header):
        scan = scan.with_pixel_size(*spacing, is_millimetres=True)
    elif len(proportions := headers.numbers(header, "PixelAspectRatio")) == 2:
        scan = scan.with_pixel_size(proportions[0], proportions[1], is_millimetres=False)
    if len(labels) > 1 and files:
        scan.frame_paths = [labels[file] for file in files]
    return scan if stack.ndim == 4 else shown(scan, slices, window)


def _one_after_another(scans: list[Scan]) -> Scan:
    """The volumes of one file, each still on its own scale. If they lie in one place, they are its time points."""
    first, where = scans[0], [(scan, index) for scan in scans for index in range(len(scan))]
    if len({scan.stored[0].shape for scan in scans}) > 1:
        raise ImageError(f"it holds {len(scans)} volumes of different sizes; score its folder, to get a row for each")
    geometries = [scan.geometry for scan in scans if scan.geometry]
    is_one_place = all(
        one.shape == geometries[0].shape and np.allclose(one.affine, geometries[0].affine, atol=0.01)
        for one in geometries
    )
    shape = (*geometries[0].shape[:3], len(scans))
    return Scan(
        LazyFrames(len(where), lambda index: where[index][0].frame(where[index][1])),
        first.units,
        header_window=first.header_window,
        geometry=replace(geometries[0], shape=shape, is_four_dimensional=True) if is_one_place else None,
        problem=next((scan.problem for scan in scans if scan.problem), None),
        origins=[origin for scan in scans for origin in scan.origins or ()] if is_one_place else None,
    )


def read_dicom(files: Sequence[File], part: int | None, window: Span | None) -> Scan:
    """One file, or the files of one series. `part` picks one volume if they hold several."""
    frames, problem = _decode_all(files)
    slices, labels = list(frames.rows), [file.label for file in files]
    try:
        volumes = volumes_in(slices) if len(slices) > 1 else []
        chosen = [slices] if not volumes else volumes if part is None else [volumes[part]]
        scans = [_scan(frames.of(stack), stack, labels, window, is_volume=bool(volumes)) for stack in chosen]
        scan = scans[0] if len(scans) == 1 else _one_after_another(scans)
        # A lookup table is applied lazily, and a damaged one must fail here.
        scan.convert(scan.stored[0][:1, :1])
    except Exception as error:
        raise ImageError(_cause(error)) from None
    scan.problem = problem or scan.problem
    return scan


def dicom_in(archive: File) -> tuple[list[list[File]], list[File]]:
    """The DICOM files of a ZIP archive, folder by folder, and its other files."""
    folders: dict[str, list[File]] = {}
    others: list[File] = []
    for member in archive.members():
        folder, _, name = (member.member or "").rpartition("/")
        is_dicom = not name.startswith("._") and (name.lower().endswith(".dcm") or sniff(member) == "dicom")
        (folders.setdefault(folder, []) if is_dicom else others).append(member)
    return list(folders.values()), others


def read_zipped_dicom(archive: File, window: Span | None) -> Scan:
    """An archive that holds one series."""
    found = [sort_files(files) for files in dicom_in(archive)[0]]
    groups = [group for folder in found for group in folder.groups]
    if not groups:
        raise ImageError("of the files in a ZIP archive only DICOM scans are read; unpack it")
    if len(groups := without_side_pictures(groups, found[0].passed_over)) > 1:
        raise ImageError(f"the archive holds {len(groups)} scans; use predict_many or `oddspot score`")
    scan = read_dicom(groups[0].files, groups[0].part, window)
    scan.problem = scan.problem or groups[0].problem
    return scan
