"""DICOM headers to places in the patient, and loose files to ordered series."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset

from oddspot.images.geometry import Geometry

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
SAME_PLACE_MM = 0.01

# pydicom's warnings quote the values that it finds malformed, and those may be a patient's.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def frame_tags(header: Dataset, frame: int, group: str) -> Dataset:
    """Enhanced files keep in a functional group, per frame or shared, what others keep at the top."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for groups in (*per_frame, *header.get("SharedFunctionalGroupsSequence", [])):
        if groups.get(group):
            return groups.get(group)[0]
    return header


@dataclass(frozen=True)
class Plane:
    position: np.ndarray
    directions: tuple[float, ...]
    spacing: tuple[float, float]

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.directions[:3], self.directions[3:])

    @property
    def facing(self) -> tuple[float, ...]:
        return tuple(round(value, 2) for value in self.directions)


def plane_of(header: Dataset, frame: int = 0) -> Plane | None:
    position = frame_tags(header, frame, "PlanePositionSequence").get("ImagePositionPatient")
    directions = frame_tags(header, frame, "PlaneOrientationSequence").get("ImageOrientationPatient")
    spacing = frame_tags(header, frame, "PixelMeasuresSequence").get("PixelSpacing") or (1, 1)
    if not position or not directions or not any(directions):
        return None
    return Plane(np.array(position, float), tuple(map(float, directions)), (float(spacing[0]), float(spacing[1])))


def arrange(planes: list[Plane | None], rows: int, columns: int) -> tuple[list[int], Geometry] | None:
    """The order of the planes, by time point and then position, if they form a volume."""
    placed = [plane for plane in planes if plane]
    if len(placed) < len(planes) or len({plane.facing for plane in placed}) > 1:
        return None
    first = placed[0]
    depths = [round(plane.position @ first.normal / SAME_PLACE_MM) for plane in placed]
    visits = Counter(depths)
    if len(visits) < 2 or len(set(visits.values())) > 1:
        return None
    count, times = len(visits), len(placed) // len(visits)
    order = np.argsort(depths, kind="stable").reshape(count, times).T
    offsets = (np.array(sorted(visits)) - min(visits)) * SAME_PLACE_MM
    gaps, even = np.diff(offsets), None
    if gaps.max() > 1.1 * gaps.min():
        steps = min(round(offsets[-1] / gaps.min()), 8 * count)
        even = np.interp(np.linspace(0, offsets[-1], steps + 1), offsets, range(count)).round().astype(int)
    start, end = placed[order[0, 0]].position, placed[order[0, -1]].position
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.directions[:3], first.spacing[1])
    affine[:3, 1] = np.multiply(first.directions[3:], first.spacing[0])
    affine[:3, 2] = (end - start) / ((count if even is None else len(even)) - 1)
    affine[:3, 3] = start
    return order.ravel().tolist(), Geometry((columns, rows, count, times), LPS_TO_RAS @ affine, even, times > 1)


def read_header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _has_no_picture(header: Dataset) -> bool:
    """Reports, plans and indexes. An image cut off before its size is still an image, and gets its row."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return "Rows" not in header and kind is not None and "Image Storage" not in kind.name


def group_into_series(paths: Iterable[Path]) -> tuple[list[tuple[Path, ...]], int]:
    """Files that form a volume together, the others singly, and how many objects hold no picture."""
    groups: list[tuple[Path, ...]] = []
    candidates: dict[tuple[Any, ...], list[tuple[int, Path, Plane]]] = defaultdict(list)
    without_picture = 0
    for path in paths:
        try:
            header = read_header(path)
            if _has_no_picture(header):
                without_picture += 1
            elif (plane := plane_of(header)) and frame_count(header) == 1:
                key = (header.Rows, header.Columns, header.SeriesInstanceUID, plane.facing, path.parent)
                candidates[key].append((int(header.get("InstanceNumber") or 0), path, plane))
            else:
                groups.append((path,))
        except Exception:  # Reading it alone gives the cause, in its own row.
            groups.append((path,))
    for (rows, columns, *_), members in candidates.items():
        members.sort(key=lambda member: member[:2])
        if arranged := arrange([plane for *_, plane in members], rows, columns):
            groups.append(tuple(members[index][1] for index in arranged[0]))
        else:
            groups.extend((path,) for _, path, _ in members)
    return groups, without_picture
