"""Keeps a bank of any number of patches within a budget, by greedy farthest-point selection."""

import torch
from torch import Tensor

SKETCH_WIDTH, CANDIDATES, PICKS_PER_ROUND = 128, 512, 128


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices, in order, of `count` of the (points, width) rows that cover the rest well.

    Each round picks among the few hundred farthest points only, so that the distances to all
    others are updated by one matrix product and not by one pass for each pick.
    """
    if len(points) <= count:
        return torch.arange(len(points))
    sketch = points @ torch.randn(points.shape[1], SKETCH_WIDTH, generator=torch.Generator().manual_seed(0))
    gaps = torch.cdist(sketch, sketch[:1])[:, 0]
    gaps[0], chosen = -1, [0]
    while len(chosen) < count:
        candidates = gaps.topk(min(CANDIDATES, len(points) - len(chosen))).indices
        among, left = torch.cdist(sketch[candidates], sketch[candidates]).numpy(), gaps[candidates].numpy()
        picks = []
        for _ in range(min(PICKS_PER_ROUND, count - len(chosen))):
            best = int(left.argmax())
            picks.append(int(candidates[best]))
            left = left.clip(max=among[best])
            left[best] = -1
        gaps = torch.minimum(gaps, torch.cdist(sketch, sketch[picks]).amin(dim=1))
        gaps[picks] = -1
        chosen += picks
    return torch.tensor(sorted(chosen))
