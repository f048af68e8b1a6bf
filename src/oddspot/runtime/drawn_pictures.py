"""Pictures from which int8 takes its ranges. They are drawn, so one conversion serves every user and holds nothing of
their images. A value past a range is clipped, so they have to be as varied as photographs."""

import cv2
import numpy as np

SIDE = 224
# Seeds go from a nearly empty picture to a crowded one in this many steps. Every second such run is clouded.
RUN = 16


def _shapes(random: np.random.Generator, count: int, *, in_colour: bool) -> np.ndarray:
    picture = np.full((SIDE, SIDE, 3), random.choice([0, 128, 255]), np.float32)
    for _ in range(count):
        colour = random.uniform(0, 255, 3) if in_colour else np.repeat(random.uniform(0, 255), 3)
        size = 3 + 60 * random.random() ** 4
        box = (tuple(random.uniform(0, SIDE, 2)), (size * random.uniform(0.1, 2), size * 2), random.uniform(0, 180))
        cv2.ellipse(picture, box, colour.tolist(), -1)
    grain = cv2.GaussianBlur(random.normal(0, random.choice([0, 3, 30]), (SIDE, SIDE)), (0, 0), random.uniform(0.4, 2))
    return (cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 2)) + grain[..., None]).clip(0, 255)


def _clouds(random: np.random.Generator, *, in_colour: bool) -> np.ndarray:
    """Noise at every scale, as in tissue or on a rough surface."""
    clouds = np.zeros((SIDE, SIDE, 3))
    for cells in (4, 8, 16, 32, 64, 128):
        noise = cv2.resize(random.normal(size=(cells, cells, 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        clouds += (noise if in_colour else noise[..., :1]) * cells ** -random.uniform(0, 0.8)
    return clouds


def _cut_out(random: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """An oval of it, as a part on a plain background."""
    oval = np.zeros((SIDE, SIDE), np.uint8)
    cv2.ellipse(oval, ((SIDE / 2, SIDE / 2), tuple(random.uniform(40, SIDE, 2)), random.uniform(0, 180)), [1], -1)
    return np.where(oval[..., None], picture, random.choice([0, 200, 255]))


def drawn_picture(seed: int) -> np.ndarray:
    """(SIDE, SIDE, 3) from 0 to 255: empty or crowded, in colour or grey, sharp or soft, clean or grainy."""
    random = np.random.default_rng(seed)
    picture = _shapes(random, int(3 * 1.45 ** (seed % RUN)), in_colour=seed % 2 == 1)
    if seed // RUN % 2:
        picture = picture * random.uniform(0.2, 1) + random.uniform(0, 80)
        picture += random.uniform(10, 50) * _clouds(random, in_colour=seed % 3 == 0)
        if seed % 2:
            picture = _cut_out(random, picture)
        elif seed % 4 == 0:
            is_ruled = np.arange(SIDE) % random.integers(10, 70) < 2
            picture[is_ruled] *= 0.3
    return picture.clip(0, 255).round().astype(np.float32)
