"""DICOM slices to volumes: which belong together, in what order, and whether any is missing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from oddspot.images.geometry import LPS_TO_RAS, Geometry
from oddspot.images.readers.dicom_header import Plane, frame_tags, normal_of, number, numbers
from oddspot.images.scan import Origin

# Positions closer than this share of a pixel are one position.
SAME_PLACE = 0.05
SAME_DIRECTION = 0.01
# What tells apart images at one position, each with the functional group that holds it in an enhanced file.
DISTINCTIONS = (
    ("ImageType", ""),
    ("FrameType", "MRImageFrameTypeSequence"),
    ("ComplexImageComponent", "MRImageFrameTypeSequence"),
    ("EchoNumbers", ""),
    ("EchoTime", ""),
    ("EffectiveEchoTime", "MREchoSequence"),
    ("InversionTime", ""),
    ("DiffusionBValue", "MRDiffusionSequence"),
    ("ConvolutionKernel", ""),
    ("StackID", "FrameContentSequence"),
    ("TemporalPositionIndex", "FrameContentSequence"),
    ("TemporalPositionIdentifier", ""),
    ("AcquisitionNumber", ""),
    ("TriggerTime", ""),
)
# A gap is wide if it is this many times the usual one, and is meant if so many in a row are like it.
WIDE_GAP, STEADY_RUN = 1.5, 3


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of one file, without its pixels."""

    origin: Origin
    header: Dataset
    plane: Plane | None

    @property
    def instance(self) -> float:
        return number(self.header, "InstanceNumber", 0)

    def tag(self, keyword: str, group: str) -> str:
        return str((frame_tags(self.header, self.origin.frame, group) if group else self.header).get(keyword))


def _planes(slices: Sequence[Slice]) -> list[Plane]:
    return [one.plane for one in slices if one.plane]


def _depths(slices: Sequence[Slice]) -> np.ndarray:
    planes = _planes(slices)
    return np.array([plane.position for plane in planes]) @ normal_of(planes[0].directions)


def places(slices: Sequence[Slice]) -> list[int]:
    """For parallel slices: the number of each one's position, in order through the patient."""
    depths = _depths(slices)
    order = np.argsort(depths, kind="stable")
    moves = np.diff(depths[order], prepend=depths[order[0]]) > SAME_PLACE * min(_planes(slices[:1])[0].spacing)
    return np.cumsum(moves)[np.argsort(order)].tolist()


def parallel_sets(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Placed slices, grouped by the way they face and the size of their pixels."""
    groups: dict[tuple[float, ...], list[Slice]] = {}
    for one, plane in zip(slices, _planes(slices), strict=True):
        key = (*plane.directions, *np.log(plane.spacing).tolist())
        if key not in groups:
            near = (
                known for known in groups if all(abs(a - b) < SAME_DIRECTION for a, b in zip(known, key, strict=True))
            )
            key = next(near, key)
        groups.setdefault(key, []).append(one)
    return list(groups.values())


def _most_at_one_place(slices: Sequence[Slice]) -> int:
    return max(Counter(places(slices)).values())


def stacks_of(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Parallel slices as stacks with one slice to a position, each in order through the patient."""
    at = places(slices)
    if (repeats := max(Counter(at).values())) == 1:
        return [[slices[index] for index in np.argsort(at)]]
    taken = sorted(range(len(slices)), key=lambda index: (slices[index].instance, slices[index].origin))
    for keyword, group in DISTINCTIONS:
        parts = defaultdict(list)
        for index in taken:
            parts[slices[index].tag(keyword, group)].append(slices[index])
        # A tag that changes from slice to slice, as some do, would cut one volume into pieces.
        if 1 < len(parts) <= repeats and max(map(_most_at_one_place, parts.values())) < repeats:
            return [stack for part in parts.values() for stack in stacks_of(part)]
    # Nothing tells them apart but the order in which they were taken.
    visits: Counter[int] = Counter()
    stacks: list[list[Slice]] = [[] for _ in range(repeats)]
    for index in sorted(taken, key=at.__getitem__):
        stacks[visits[at[index]]].append(slices[index])
        visits[at[index]] += 1
    return stacks


def geometry_of(stack: Sequence[Slice], rows: int, columns: int) -> Geometry:
    """For a stack of two or more. The step between slices need not be at right angles to them."""
    planes, offsets = _planes(stack), (depths := _depths(stack)) - depths[0]
    first, gaps, steps, even, places = planes[0], np.diff(offsets), len(stack) - 1, None, None
    if gaps.max() > 1.1 * gaps.min():
        steps = min(round(offsets[-1] / gaps.min()), 8 * len(stack))
        places = offsets / offsets[-1] * steps
        even = np.interp(range(steps + 1), places, range(len(stack))).round().astype(int)
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.directions[:3], first.spacing[1])
    affine[:3, 1] = np.multiply(first.directions[3:], first.spacing[0])
    affine[:3, 2] = (planes[-1].position - first.position) / steps
    affine[:3, 3] = first.position
    return Geometry((columns, rows, len(stack), 1), LPS_TO_RAS @ affine, even, slice_steps=places)


def _thickness(one: Slice) -> tuple[float, ...]:
    return numbers(frame_tags(one.header, one.origin.frame, "PixelMeasuresSequence"), "SliceThickness")


def _missing_in_gaps(stack: Sequence[Slice]) -> int:
    """Scanners also change their step on purpose, so a wide gap alone is not enough."""
    gaps = np.diff(_depths(stack))
    if gaps.max() < WIDE_GAP * gaps.min():
        return 0
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    counts = np.abs(np.diff([one.instance for one in stack]))
    runs = np.cumsum(np.abs(np.diff(gaps, prepend=gaps[0])) > 0.1 * gaps)
    missing = 0
    for index, gap in enumerate(gaps):
        skips_numbers = counts[index] > counts.min() > 0 and gap >= WIDE_GAP * gaps.min()
        steps = gap / (gaps.min() if skips_numbers and gap < WIDE_GAP * usual else usual)
        is_lone_multiple = (
            steps >= WIDE_GAP and abs(steps - round(steps)) < 0.1 and (runs == runs[index]).sum() < STEADY_RUN
        )
        if (skips_numbers or is_lone_multiple) and _thickness(stack[index]) == _thickness(stack[index + 1]):
            missing += max(1, round(steps) - 1)
    return missing


def missing_slices(stack: Sequence[Slice]) -> str | None:
    """What a stack of two or more lacks, in words."""
    header = stack[0].header
    # Only PET must say how many slices there are.
    promised = int(header.get("NumberOfSlices") or 0) if header.get("Modality") == "PT" else 0
    missing = max(_missing_in_gaps(stack), promised - len(stack))
    return f"{missing} {'slice is' if missing == 1 else 'slices are'} missing" if missing else None
