"""Loose DICOM files to the inputs that they form, from their headers alone."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.tag import Tag

from oddspot.images.readers import dicom_header as headers
from oddspot.images.readers.dicom_header import SCREEN_CAPTURE, SECONDARY_CAPTURE, frame_count, image_type, plane_of
from oddspot.images.readers.dicom_stack import DISTINCTIONS, Slice, parallel_sets, places, stacks_of
from oddspot.images.readers.files import File
from oddspot.images.scan import MAX_FRAMES, Origin

DUPLICATE = "duplicate slice"
# Each volume of a file is read by opening the whole file, so a longer run of time points stays one input.
MOST_PARTS = 8
# Where a long time series has no instance numbers, comparing each slice with all at its place would take hours.
MOST_RIVALS = 8
# Only these are kept of each header, as a folder may hold a hundred thousand.
_KEYWORDS = """
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID ConcatenationUID Modality SeriesDescription
    InstanceNumber Rows Columns SamplesPerPixel PhotometricInterpretation NumberOfFrames ImagePositionPatient
    ImageOrientationPatient PixelSpacing SpacingBetweenSlices GridFrameOffsetVector SliceVector FrameTime
    FrameTimeVector DetectorInformationSequence SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
_TAGS = [Tag(keyword) for keyword in (*_KEYWORDS.split(), *dict(DISTINCTIONS))]


@dataclass
class Group:
    """The files of one input."""

    files: list[File]
    # Which volume, where the files hold several.
    part: int | None = None
    problem: str | None = None
    # Its kind, if it is a localiser or the like, which is no input where there is a scan beside it.
    side: str | None = None
    # Whether it is a stack of slices that have their places in the patient.
    is_volume: bool = False
    study: str = ""


@dataclass
class Sorted:
    """What the DICOM files of one folder are."""

    groups: list[Group] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)


def slices_of(header: Dataset, file: int) -> list[Slice]:
    """One for each frame that the header promises."""
    return [Slice(Origin(file, frame), header, plane_of(header, frame)) for frame in range(frame_count(header))]


def volumes_in(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The frames of one input as volumes. There are none if any frame stands alone, as in a film or a sweep."""
    if not all(one.plane for one in slices):
        return []
    stacks = [stack for parallel in parallel_sets(slices) for stack in stacks_of(parallel)]
    return stacks if min(map(len, stacks)) > 1 else []


def _pixel_digest(file: File) -> object:
    with suppress(Exception):
        return hashlib.sha256(headers.read_dataset(file).PixelData).digest()
    return file


def _without_copies(slices: list[Slice], files: Sequence[File]) -> list[Slice]:
    """A copy has the same place, number and tags. It has the same pixels too, or the same identity if recompressed."""
    digest = cache(lambda one: _pixel_digest(files[one.origin.file]))

    def is_copy(one: Slice, other: Slice) -> bool:
        if any(one.tag(*distinction) != other.tag(*distinction) for distinction in DISTINCTIONS):
            return False
        if one.header.file_meta.TransferSyntaxUID != other.header.file_meta.TransferSyntaxUID:
            return one.header.get("SOPInstanceUID") == other.header.get("SOPInstanceUID")
        return digest(one) == digest(other)

    kept: dict[tuple[int, float], list[Slice]] = defaultdict(list)
    # Of "3.dcm" and "3 (1).dcm" the first is kept, so that the copy does not even change a name.
    by_name = sorted(zip(places(slices), slices, strict=True), key=lambda pair: len(files[pair[1].origin.file].label))
    for place, one in by_name:
        rivals = kept[place, one.instance]
        if not any(is_copy(one, other) for other in rivals[:MOST_RIVALS]):
            rivals.append(one)
    return [one for rivals in kept.values() for one in rivals]


def _series_groups(slices: list[Slice], files: Sequence[File], result: Sorted) -> Iterator[Group]:
    for parallel in parallel_sets(slices):
        # Pictures that form no volume each get a row, as photos do.
        kept = _without_copies(parallel, files) if max(places(parallel)) else parallel
        result.passed_over += Counter({DUPLICATE: len(parallel) - len(kept)})
        stacks = stacks_of(kept)
        positions = max(places(kept)) + 1
        for stack in stacks:
            group = Group([files[one.origin.file] for one in stack], is_volume=len(stack) > 1)
            # An echo or time point that lacks its first or last slice shows no gap of its own.
            if group.is_volume and max(map(len, stacks)) == positions > len(stack) > positions / 2:
                group.problem = f"it has {len(stack)} slices where another volume of its series has {positions}"
            yield group


def _multi_frame_groups(slices: list[Slice], files: Sequence[File]) -> list[Group]:
    own = [files[index] for index in dict.fromkeys(one.origin.file for one in slices)]
    count = len(volumes_in(slices))
    if 1 < count <= MOST_PARTS:
        return [Group(own, part, is_volume=True) for part in range(count)]
    return [Group(own, is_volume=count > 0)]


def _could_belong(broken: Dataset, header: Dataset) -> bool:
    """Whether nothing that is left of a broken header speaks against it. The last value may itself be cut."""
    keywords = ("SeriesInstanceUID", "SOPClassUID", "Modality")
    return all(str(header.get(keyword, "")).startswith(str(broken.get(keyword) or "")) for keyword in keywords)


def sort_files(files: Sequence[File]) -> Sorted:
    """Group the DICOM files of one folder. A broken file is an input of its own, whose row gives the cause."""
    result, broken, whole = Sorted(), [], set()
    sets: dict[tuple[Any, ...], list[Slice]] = defaultdict(list)
    for index, file in enumerate(files):
        header = Dataset()
        try:
            header, is_whole = headers.survey(file, _TAGS)
            if kind := headers.not_a_scan(header):
                result.passed_over[kind] += 1
                continue
            if not is_whole or not 0 < frame_count(header) <= MAX_FRAMES:
                raise ValueError("cut off")
            slices = slices_of(header, index)
            side = headers.side_picture(header, is_placed=slices[0].plane is not None)
            series = header.get("SeriesInstanceUID")
            if len(slices) > 1 or not (series and slices[0].plane) or "MOSAIC" in image_type(header):
                sets[side, False, str(header.get("ConcatenationUID") or index)] += slices
            else:
                looks = (header.Rows, header.Columns, header.get("PhotometricInterpretation"))
                sets[side, True, str(series), str(looks)] += slices
            whole.add(str(header.get("SOPInstanceUID")))
        except Exception:
            broken.append(header)
            result.groups.append(Group([file]))
    # A broken copy of a file that is also there whole takes nothing from its volume.
    lost = []
    for header in broken:
        with suppress(Exception):
            if "SOPInstanceUID" in header and str(header.SOPInstanceUID) in whole:
                continue
        lost.append(header)
    for (side, is_series, *_), slices in sets.items():
        try:
            groups = list(_series_groups(slices, files, result)) if is_series else _multi_frame_groups(slices, files)
            is_short = is_series and any(_could_belong(header, slices[0].header) for header in lost)
        except Exception:  # A tag that cannot be parsed. Reading the files gives the cause.
            groups, is_short = [Group([files[index] for index in sorted({one.origin.file for one in slices})])], False
        for group in groups:
            group.side, group.study = side, str(slices[0].header.get("StudyInstanceUID") or "")
            if group.is_volume and is_short:
                group.problem = "a file of its series is broken"
        result.groups += groups
    return result


def without_side_pictures(groups: Sequence[Group], passed_over: Counter[str]) -> list[Group]:
    """Beside a scan, localisers and screen captures are counted. With no scan, they are what was meant."""
    studies = {group.study for group in groups if group.is_volume and not group.side}
    has_scan = any(not group.side for group in groups)
    kept = []
    for group in groups:
        is_beside_volume = bool(studies) and (group.study in studies or not group.study or "" in studies)
        if group.side and (is_beside_volume if group.side == SECONDARY_CAPTURE else has_scan):
            passed_over[SCREEN_CAPTURE if group.side == SECONDARY_CAPTURE else group.side] += (
                len(group.files) if not group.part else 0
            )
        else:
            kept.append(group)
    return kept
