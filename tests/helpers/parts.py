"""Drawn parts, and ways to put them on disk."""

from functools import cache

import numpy as np
from PIL import Image

from oddspot.demo.parts import draw_part


@cache
def _drawn(seed, defect):
    return draw_part(seed, defect)


def part(seed, defect=None):
    return _drawn(seed, defect).copy()


def good_parts(count=4):
    return [part(seed) for seed in range(count)]


def saved(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **({"compress_level": 1} | options))
    return path


def small(pixels, side=112):
    return np.asarray(Image.fromarray(pixels).resize((side, side)))
