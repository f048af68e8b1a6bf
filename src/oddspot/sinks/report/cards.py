"""Results and their frames as the report and the review page show them."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from oddspot.result import Region, Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.report.pictures import data_url, heat_url, ignored_url, jpeg, shrunk

MOST_BOXES, MOST_FINDINGS = 12, 5


@dataclass(frozen=True)
class Quality:
    """How many bytes to spend on a frame. Sides are the longest, in pixels."""

    picture_side: int
    map_side: int
    crop_side: int
    explained_regions: int
    jpeg_quality: int


FULL, COMPACT = Quality(900, 240, 160, 3, 80), Quality(224, 48, 72, 1, 60)


def summary(result: Result) -> dict[str, Any]:
    """What a list shows of an input that was scored."""
    return {
        "score": result.score,
        "p": result.p_value,
        "note": result.note,
        "slices": len(result.slices),
        "is_slide": result.kind == "slide",
        "reason": result.reason,
        "defect_type": result.defect_type,
    }


def findings(result: Result) -> dict[str, Any]:
    """A volume's strongest 3-D findings, each with its first and last slice, and how many it has in all."""
    measures = ("peak_slice", "voxels", "size_mm", "volume_ml", "centre_mm")
    strongest = [
        {"slices": (min(one.slices), max(one.slices))} | {name: getattr(one, name) for name in measures}
        for one in result.findings[:MOST_FINDINGS]
    ]
    return {"strongest": strongest, "count": len(result.findings)}


def own_file(result: Result, frame: Result) -> str | None:
    """The name of a slice's file, if the volume has more than one."""
    return PurePath(frame.path).name if frame.path and result.frames[0].path != result.frames[-1].path else None


def _place(frame: Result, box: tuple[int, int, int, int]) -> list[float]:
    """Left, top, width and height, as percentages of the frame."""
    (height, width), (left, top, right, bottom) = frame.shown.size, box
    shares = (left / width, top / height, (right - left) / width, (bottom - top) / height)
    return [round(100 * share, 2) for share in shares]


def _crops(illustrator: Illustrator, frame: Result, region: Region, quality: Quality) -> list[dict[str, str]]:
    found, good = illustrator.explain(frame, region)
    crops = [("Found", "", found), ("Reference", "", good)]
    if bad := illustrator.closest_bad(frame, region):
        crops.append(("Bad example", *bad))
    return [
        {"role": role, "name": name, "url": data_url(jpeg(shrunk(crop, quality.crop_side), quality.jpeg_quality))}
        for role, name, crop in crops
    ]


def annotations(illustrator: Illustrator, frame: Result, quality: Quality) -> dict[str, Any]:
    """All that is drawn over a frame or beside it, but for its map."""
    height, width = frame.shown.size
    regions = [
        {
            "box": region.box,
            "place": _place(frame, region.box),
            "crops": _crops(illustrator, frame, region, quality) if index < quality.explained_regions else [],
        }
        for index, region in enumerate(frame.regions[:MOST_BOXES])
    ]
    return {
        "pixel_shape": 1 / frame.pixel_aspect,
        "shape": width / (height * frame.pixel_aspect),
        "spacing": frame.spacing,
        "regions": regions,
        "zones": [
            {"name": zone.name, "place": _place(frame, zone.box), "score": zone.score, "verdict": zone.verdict}
            for zone in frame.zones
        ],
        "ignored": ignored_url(frame, quality.picture_side),
    }


def card(illustrator: Illustrator, frame: Result, picture: np.ndarray, quality: Quality) -> dict[str, Any]:
    """A frame with its map, over a picture of it at any size."""
    return annotations(illustrator, frame, quality) | {
        "picture": data_url(jpeg(shrunk(picture, quality.picture_side), quality.jpeg_quality)),
        "heat": heat_url(frame, quality.map_side),
    }
