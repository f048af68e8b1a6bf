"""Ways to bring medical values to the display scale that need no other image."""

import math
from dataclasses import replace

import numpy as np

from oddspot.errors import UsageError
from oddspot.images.scan import Scan, Span

# Centre and width, in Hounsfield units.
NAMED_WINDOWS = {"lung": (-600, 1500), "liver": (60, 160), "brain": (40, 80), "bone": (400, 1800)}
TISSUE_PERCENTILE, TISSUE_GREY = 75, 140


def span_of(centre: float, width: float) -> Span:
    return centre - width / 2, centre + width / 2


def parse_window(text: str) -> Span:
    try:
        centre, width = NAMED_WINDOWS.get(text.lower()) or map(float, text.split(","))
    except ValueError:
        centre = width = math.nan
    if not (math.isfinite(centre) and 0 < width < math.inf):
        raise UsageError(f"a window is {', '.join(NAMED_WINDOWS)} or CENTRE,WIDTH such as 40,80, not {text!r}")
    return span_of(centre, width)


def stretch(values: np.ndarray, span: Span, *, clip: bool) -> np.ndarray:
    shown = (values.astype(np.float32) - np.float32(span[0])) * np.float32(255 / (span[1] - span[0]))
    return shown.clip(0, 255, out=shown) if clip else shown


def stretched(scan: Scan, span: Span, *, clip: bool) -> Scan:
    return replace(scan, units="display", convert=lambda frame: stretch(scan.convert(frame), span, clip=clip))


def percentile(ordered: np.ndarray, share: float) -> float:
    """`np.percentile` of values that are already sorted. One sort is quicker than its several partitions."""
    below, fraction = divmod((len(ordered) - 1) * share / 100, 1)
    pair = ordered[int(below) : int(below) + 2].tolist()
    return pair[0] + (pair[-1] - pair[0]) * fraction


def scaled_by_tissue(scan: Scan, sample: np.ndarray) -> Scan:
    """For MR and PET, which have no fixed units. A lesion under a quarter of the tissue barely moves the scale."""
    values = np.sort(sample)
    black = min(0.0, percentile(values, 1))
    # The cap keeps a few very bright voxels from deciding what counts as tissue.
    tissue = values[values > np.minimum(values, percentile(values, 98)).mean()]
    level = percentile(tissue, TISSUE_PERCENTILE) if tissue.size else black
    return stretched(scan, (black, black + (level - black or 1) * 255 / TISSUE_GREY), clip=False)
