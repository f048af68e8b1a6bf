"""Smoothing and resampling of (..., height, width) planes, in operations that trace for every size."""

from torch import Tensor
from torch.nn import functional as F

from oddspot.scoring.basics import ranks


def _gaussian(source: Tensor, target: Tensor, sigma: float) -> Tensor:
    """(source, target) weights between two runs of ranks that span one length. `sigma` is in the target's cells."""
    offsets = ((source + 0.5) * (target[-1] + 1) / (source[-1] + 1) - 0.5)[:, None] - target
    # Without the limit, far weights are denormal numbers, which are very slow to multiply.
    weights = (-((offsets / sigma).square() / 2).clamp(max=30)).exp()
    return weights / weights.sum(dim=0)


def resampled(planes: Tensor, rows: Tensor, columns: Tensor, sigma: float) -> Tensor:
    """The planes under a Gaussian, at another size. `rows` and `columns` count 0, 1, 2 up to that size."""
    down = _gaussian(ranks(planes.transpose(-1, -2)), rows, sigma).transpose(0, 1)
    return down @ (planes @ _gaussian(ranks(planes), columns, sigma))


def smoothed(planes: Tensor, sigma: float) -> Tensor:
    """The planes under a Gaussian, at their own size."""
    return resampled(planes, ranks(planes.transpose(-1, -2)), ranks(planes), sigma)


def box_mean(planes: Tensor, side: int) -> Tensor:
    """Of (planes, height, width), over a square of odd `side`."""
    # One axis at a time: the other then passes for channels, which are worked on side by side.
    for _ in range(2):
        planes = F.avg_pool1d(planes, side, 1, side // 2, count_include_pad=False).transpose(1, 2)
    return planes
