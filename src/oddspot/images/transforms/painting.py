"""Paints made-up defects on good images, for methods that learn what a defect does to a patch."""

import cv2
import numpy as np

from oddspot.images.transforms.resize import as_rgb

Random = np.random.Generator


def _spots_of_interest(picture: np.ndarray) -> np.ndarray:
    """Chances, by pixel, that favour the part over a plain background."""
    grey = picture.mean(axis=2)
    blur = max(grey.shape) / 60
    detail = cv2.GaussianBlur(np.abs(grey - cv2.GaussianBlur(grey, (0, 0), blur / 2)), (0, 0), blur)
    weights = np.minimum(detail, np.percentile(detail, 80)).astype(np.float64).ravel() + 1e-3
    return weights / weights.sum()


def _blob(size: tuple[int, ...], centre: np.ndarray, radius: float, random: Random) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    wobble = sum(random.normal(0, 0.3 / k) * np.cos(k * angles + random.uniform(0, 7)) for k in range(2, 8))
    outline = centre + (radius * np.exp(wobble))[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
    shape = cv2.fillPoly(np.zeros(size, np.uint8), [outline.round().astype(np.int32)], (255,), cv2.LINE_AA)
    return cv2.GaussianBlur(shape / np.float32(255), (0, 0), 0.4 + radius * random.uniform(0, 0.3))


def _scratch(size: tuple[int, ...], centre: np.ndarray, radius: float, random: Random) -> np.ndarray:
    headings = random.uniform(0, 7) + np.cumsum(random.normal(0, 0.25, 10))
    path = np.cumsum(np.stack([np.cos(headings), np.sin(headings)], 1), axis=0) * (0.8 + radius / 3)
    path = (path - path[5] + centre).round().astype(np.int32)
    line = cv2.polylines(np.zeros(size, np.uint8), [path], False, (255,), int(random.integers(1, 3)), cv2.LINE_AA)
    return cv2.GaussianBlur(line / np.float32(255), (0, 0), random.uniform(0.3, 0.9))


def _shaded(picture: np.ndarray, random: Random) -> np.ndarray:
    strength = random.uniform(0.2, 0.8)
    return picture * (1 - strength) if random.random() < 0.55 else picture + (255 - picture) * strength * 0.7


def _stained(picture: np.ndarray, random: Random) -> np.ndarray:
    is_grey = np.array_equal(picture[..., 0], picture[..., 2])
    colour = random.uniform(0, 255, 1 if is_grey else 3)
    grain = cv2.GaussianBlur(random.normal(0, 30, picture.shape[:2]), (0, 0), random.uniform(0.6, 3))
    return picture + (colour + grain[..., None] - picture) * random.uniform(0.3, 0.9)


def _displaced(picture: np.ndarray, random: Random) -> np.ndarray:
    height, width = picture.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(0, 360), random.uniform(0.7, 1.5))
    return cv2.warpAffine(picture, turn, (width, height), borderMode=cv2.BORDER_REFLECT)


def _smoothed(picture: np.ndarray, random: Random) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), max(picture.shape) * random.uniform(0.015, 0.04))


DEFECTS = (
    (_blob, _shaded),
    (_blob, _shaded),
    (_scratch, _shaded),
    (_scratch, _shaded),
    (_blob, _stained),
    (_blob, _displaced),
    (_blob, _smoothed),
)
VISIBLE_CHANGE = 6


def paint_defects(picture: np.ndarray, random: Random, count: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """The picture as float RGB with `count` defects, and the mask of where it visibly changed."""
    clean = painted = as_rgb(picture).astype(np.float32)
    size = clean.shape[:2]
    for spot in random.choice(size[0] * size[1], count, p=_spots_of_interest(clean)):
        outline, fill = DEFECTS[random.integers(len(DEFECTS))]
        radius = np.sqrt(size[0] * size[1]) * np.exp(random.uniform(np.log(0.015), np.log(0.12)))
        cover = outline(size, np.array(np.unravel_index(spot, size)[::-1]), radius, random)[..., None]
        painted = (painted + cover * (fill(clean, random) - painted)).astype(np.float32)
    return painted, np.abs(painted - clean).max(axis=2) > VISIBLE_CHANGE
