"""One frame as a page shows it."""

from typing import Any

from oddspot.result import Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.report.pictures import data_url, heat_url, jpeg, shrunk

PICTURE_SIDE, CROP_SIDE = 420, 160
MOST_BOXES, MOST_EXPLAINED = 12, 3


def regions_for_page(detector: Illustrator, frame: Result) -> list[dict[str, Any]]:
    """Each with its place as percentages, and the strongest with their pair of crops."""
    height, width = frame.shown.size
    regions = []
    for index, region in enumerate(frame.regions[:MOST_BOXES]):
        left, top, right, bottom = region.box
        place = (left / width, top / height, (right - left) / width, (bottom - top) / height)
        crops = detector.explain(frame, region) if index < MOST_EXPLAINED else ()
        regions.append({
            **vars(region),
            "place": [round(100 * share, 2) for share in place],
            "crops": [data_url(jpeg(shrunk(crop, CROP_SIDE))) for crop in crops],
        })  # fmt: skip
    return regions


def card(detector: Illustrator, frame: Result) -> dict[str, Any]:
    return {
        "picture": data_url(jpeg(shrunk(frame.shown.picture, PICTURE_SIDE))),
        "heat": heat_url(frame, PICTURE_SIDE),
        "size": frame.shown.size,
        "slice": frame.slice_index,
        "score": frame.score,
        "regions": regions_for_page(detector, frame),
    }
