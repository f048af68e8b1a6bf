"""Draws a machined flange under a lamp, with or without a defect. Every picture is synthetic."""

import cv2
import numpy as np

SIDE = 560
DEFECTS = ("scratch", "dent", "stain", "chip", "crack")
OUTER, HUB, BORE, BOLT_CIRCLE, BOLT = 236, 108, 58, 174, 21


def _inside(distance: np.ndarray, edge: float, softness: float = 1) -> np.ndarray:
    return ((edge - distance) / softness + 0.5).clip(0, 1)


def _grain(random: np.random.Generator, blur: float) -> np.ndarray:
    noise = cv2.GaussianBlur(random.normal(size=(SIDE, SIDE)), (0, 0), blur)
    return noise / noise.std()


def _line(start: np.ndarray, heading: float, length: float, wander: float, random: np.random.Generator) -> np.ndarray:
    headings = heading + np.cumsum(random.normal(0, wander, 14))
    path = start + np.cumsum(np.stack([np.cos(headings), np.sin(headings)], axis=1), axis=0) * length / 14
    line = cv2.polylines(np.zeros((SIDE, SIDE), np.uint8), [path.astype(np.int32)], False, (255,), 2, cv2.LINE_AA)
    return cv2.GaussianBlur(line / 255, (0, 0), 0.7)


def draw_part(seed: int, defect: str | None = None) -> np.ndarray:
    """8-bit RGB. The part sits and turns a little differently each time, as on a real line."""
    random = np.random.default_rng(seed)
    centre, turn = SIDE / 2 + random.uniform(-7, 7, 2), random.uniform(-0.07, 0.07)
    y, x = np.mgrid[:SIDE, :SIDE] - centre[::-1, None, None]
    radius, angle = np.hypot(x, y), np.arctan2(y, x)

    def distance_from(reach: float, bearing: float) -> np.ndarray:
        return np.hypot(x - reach * np.cos(bearing), y - reach * np.sin(bearing))

    bearings = turn + np.arange(6) * np.pi / 3
    chosen = random.choice(bearings)
    holes = np.min([distance_from(BOLT_CIRCLE, bearing) for bearing in bearings], axis=0)
    metal = _inside(radius, OUTER) * (1 - _inside(radius, BORE)) * (1 - _inside(holes, BOLT))
    height = 7 * _inside(radius, OUTER - 4, 9) + 8 * _inside(radius, HUB, 7) - 7 * _inside(radius, BORE + 4, 9)
    height -= 5 * _inside(holes, BOLT + 3, 7)
    lathe_marks = np.interp(radius, np.arange(0, 420, 1.3), random.normal(size=324))
    shine = 0.6 + 0.13 * np.cos(2 * (angle - 0.8)) + 0.018 * lathe_marks + 0.012 * _grain(random, 0.7)
    colour = shine[..., None] * np.array([0.97, 1.0, 1.04])

    between = chosen + np.pi / 6
    spot = centre + 165 * np.array([np.cos(between), np.sin(between)])
    if defect == "scratch":
        colour += (
            0.33
            * _line(
                spot - 45 * np.array([np.cos(between + 0.6), np.sin(between + 0.6)]), between + 0.6, 95, 0.05, random
            )[..., None]
        )
    elif defect == "crack":
        start = centre + (OUTER + 2) * np.array([np.cos(between), np.sin(between)])
        colour *= 1 - 0.8 * _line(start, between + np.pi, 85, 0.3, random)[..., None]
    elif defect == "dent":
        height -= 9 * np.exp(-((distance_from(165, between) / 11) ** 2))
    elif defect == "stain":
        cover = _inside(distance_from(165, between) + 5 * _grain(random, 5), 24, 10)[..., None]
        colour *= 1 - cover * np.array([0.25, 0.45, 0.65])
    elif defect == "chip":
        gap = distance_from(OUTER + 4, between) + 2.5 * _grain(random, 3)
        metal, height = metal * (1 - _inside(gap, 22)), height - 6 * _inside(gap, 26, 8)

    slope_down, slope_across = np.gradient(height)
    colour *= (1 + 0.42 * np.tanh(slope_down + slope_across))[..., None]
    shadow = cv2.GaussianBlur(np.roll(metal, (9, 9), axis=(0, 1)), (0, 0), 7)
    belt = ((0.17 + 0.008 * _grain(random, 1)) * (1 - 0.55 * shadow))[..., None] * np.array([0.8, 1.0, 1.1])
    picture = (metal[..., None] * colour + (1 - metal[..., None]) * belt) * random.uniform(0.95, 1.05)
    return (255 * picture + random.normal(0, 1.2, picture.shape)).clip(0, 255).astype(np.uint8)
