"""Joins the regions of neighbouring slices into 3-D findings, with two slices' masks in memory at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oddspot.result.regions import Box, Region, labelled

if TYPE_CHECKING:
    from oddspot.images.geometry import Geometry
    from oddspot.result.result import Result

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Finding:
    """One connected 3-D region of a volume's mask.

    Attributes
    ----------
    slices : tuple of int
        Its places in `Result.slices`.
    files : tuple of str
        The files that hold those slices.
    peak, peak_slice : float, int
        Its highest map value, and the slice that has it.
    box : (int, int, int, int)
        Left, top, right and bottom in pixels, around all its slices' regions.
    voxels : int
        How many it covers.
    size_mm : (float, float, float) or None
        Its width and height as the slices show it, and its depth at right angles to them. This and the next two
        are None if the file does not say where its voxels lie.
    volume_ml : float or None
        In millilitres.
    centre_mm : (float, float, float) or None
        In DICOM's patient coordinates, which count towards the left, the back and the head.
    """

    slices: tuple[int, ...]
    files: tuple[str, ...]
    peak: float
    peak_slice: int
    box: Box
    voxels: int
    size_mm: Triple | None
    volume_ml: float | None
    centre_mm: Triple | None


class _Section(NamedTuple):
    """Where a finding passes through one slice."""

    slice: int
    region: Region
    column: float
    row: float


def _measured(sections: Sequence[_Section], geometry: "Geometry") -> tuple[Triple, float, Triple]:
    """Size, volume and centre."""
    slices = np.array([one.slice for one in sections])
    volumes = [one.region.area * geometry.voxel_volume(one.slice) for one in sections]
    centres = geometry.to_patient(slices, [one.row for one in sections], [one.column for one in sections])
    # Measured in the patient, as under a tilted gantry each slice's pixels start at another height.
    edges = np.array([one.region.box for one in sections]) - 0.5
    corners = geometry.to_patient(slices[:, None], edges[:, 1::2], edges[:, ::2])
    axes = geometry.to_patient(0, [0, 1], [1, 0]) - geometry.to_patient(0, 0, 0)
    width, height = np.ptp(corners @ axes.T / np.linalg.norm(axes, axis=1), axis=(0, 1)).tolist()
    depth = sum(map(geometry.slice_distance, np.unique(slices).tolist()))
    x, y, z = np.average(centres, axis=0, weights=volumes).tolist()
    return (width, height, depth), sum(volumes) / 1000, (x, y, z)


def _finding(sections: Sequence[_Section], slices: "Sequence[Result]", geometry: "Geometry | None") -> Finding:
    indices, highest = sorted({one.slice for one in sections}), max(sections, key=lambda one: one.region.peak)
    lefts, tops, rights, bottoms = zip(*(one.region.box for one in sections), strict=True)
    size, volume, centre = _measured(sections, geometry) if geometry else (None, None, None)
    return Finding(
        slices=tuple(indices),
        files=tuple(dict.fromkeys(path for index in indices if (path := slices[index].path))),
        peak=highest.region.peak,
        peak_slice=highest.slice,
        box=(min(lefts), min(tops), max(rights), max(bottoms)),
        voxels=sum(one.region.area for one in sections),
        size_mm=size,
        volume_ml=volume,
        centre_mm=centre,
    )


def findings_in(slices: "Sequence[Result]", geometry: "Geometry | None") -> list[Finding]:
    """Regions join where they overlap in the next slice of the same time point."""
    flagged = [index for index, one in enumerate(slices) if one.evidence and one.is_anomalous]
    if not flagged:
        return []
    # Slow to import, and most runs never get here.
    from scipy.sparse import coo_array, csgraph

    sections: list[_Section] = []
    links: list[list[int]] = []
    per_time_point, below = geometry.view_shape[0] if geometry else len(slices), np.zeros(0)
    for index in flagged:
        values = slices[index].map_at(slices[index].shown.size)
        labels, regions, centres = labelled(mask := slices[index].mask_of(values), values)
        numbers = np.where(mask, labels + len(sections) - 1, -1)
        if sections and sections[-1].slice == index - 1 and index % per_time_point:
            both = mask & (below >= 0)
            pairs = np.unique(below[both].astype(np.int64) << 32 | numbers[both])
            links += [list(divmod(pair, 2**32)) for pair in pairs.tolist()]
        sections += [_Section(index, region, *centre) for region, centre in zip(regions, centres, strict=True)]
        below = numbers

    graph = coo_array((np.ones(len(links)), np.array(links, int).reshape(-1, 2).T), shape=[len(sections)] * 2)
    groups = defaultdict(list)
    for section, group in zip(sections, csgraph.connected_components(graph, directed=False)[1], strict=True):
        groups[group].append(section)
    return sorted((_finding(group, slices, geometry) for group in groups.values()), key=lambda one: -one.peak)
