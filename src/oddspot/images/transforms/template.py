"""The template that pictures are registered to, with all that the search and its steps can have worked out before."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oddspot.images.transforms.motion import pulled
from oddspot.runtime import Arrays
from oddspot.support.record import ArrayRecord

# The sides of the two sketches, whatever the picture's proportions.
COARSE, FINE = 32, 64
# The steps that follow the search close a gap of half these spacings with ease.
SMALL_TURNS, SIZES, ALL_TURNS = (0, -6, 6, -12, 12), (1, 0.92, 1.08), range(-42, 43, 6)
# The ways to lie: four quarter turns, then the same of the mirror image. Each is tried in this many poses.
WAYS, POSES = 8, 15
# A round part stays as it lies unless moving it matches better by this much: in correlation, and in log misfit.
POSE_COST, WAY_COST = 0.01, 0.05
# Holds still what the picture does not settle, such as the turn of a round part.
DAMPING = 0.01
# Added to every misfit, so that the ratio of two that are next to nothing means nothing.
LEAST_MISFIT = 0.005


@dataclass(frozen=True, kw_only=True)
class Template(ArrayRecord):
    """What `scoring.registration` reads."""

    # The poses that the search tries, the coarse sketch as it looks in each, and what choosing each costs.
    poses: np.ndarray
    posed: np.ndarray
    pose_costs: np.ndarray
    way_costs: np.ndarray
    # The references' mean sketch at both sizes, and the matrix that turns a residual into a step.
    coarse_template: np.ndarray
    coarse_solver: np.ndarray
    fine_template: np.ndarray
    fine_solver: np.ndarray
    # Low where the references disagree.
    fine_weights: np.ndarray


def _stretch(aspect: float) -> np.ndarray:
    """From points, which span -1 to 1 along both sides, to units that are equal along both."""
    return np.diag([aspect**0.5, aspect**-0.5])


def pose_matrix(degrees: float, size: float, mirrored: bool, aspect: float) -> np.ndarray:
    """(2, 2): the motion without its shift. `aspect` is the frame's width over its height."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = size * np.array([[cos, -sin], [sin, cos]]) * [-1 if mirrored else 1, 1]
    return _stretch(1 / aspect) @ turn @ _stretch(aspect)


def _mean_and_weights(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places where the references disagree, such as a moving belt, weigh less."""
    variance = cv2.GaussianBlur(sketches.var(axis=0), (0, 0), 1.5)
    return sketches.mean(axis=0), 1 / (1 + variance / (0.1 * np.square(sketches).mean() + 1e-6))


def _solver(mean: np.ndarray, weights: np.ndarray, aspect: float) -> np.ndarray:
    """(6, cells): from a residual to the small shift, turn and change of size that explain it, by least squares."""
    side = len(mean)
    y, x = (np.mgrid[:side, :side] + 0.5) * 2 / side - 1
    down, across = np.gradient(mean, 2 / side)
    ways = np.array([[0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1], [1, 0, 0, 0, 1, 0], [0, -1 / aspect, 0, aspect, 0, 0]])
    slopes = ways @ np.stack([across * x, across * y, across, down * x, down * y, down]).reshape(6, -1)
    # A fifth unknown takes up a change of contrast, which would otherwise pass for a change of size.
    slopes = np.vstack([slopes, mean.ravel()])
    weighted = slopes * weights.ravel()
    normal = weighted @ slopes.T
    damping = DAMPING * np.trace(normal[:2, :2]) / 2 * np.diag([1, 1, 1, 1, 0]) + 1e-6 * np.eye(5)
    return ways.T @ np.linalg.solve(normal + damping, weighted)[:4]


def make_template(sketches: Sequence[Arrays], aspect: float, *, any_way: bool) -> Template:
    """From sketches that already lie alike. With `any_way`, every turn and mirror image is permitted."""
    poses = [(turn, 1.0) for turn in ALL_TURNS] if any_way else [(turn, size) for turn in SMALL_TURNS for size in SIZES]
    matrices = [pose_matrix(90 * way + turn, size, way >= 4, aspect) for way in range(WAYS) for turn, size in poses]
    template = {
        "poses": np.stack(matrices),
        "pose_costs": POSE_COST * np.array([min(1, abs(turn) / 12) + (size != 1) for turn, size in poses]),
        # No misfit makes up for the larger cost, so that only the upright way can be chosen.
        "way_costs": (np.arange(WAYS) > 0) * (WAY_COST if any_way else 100),
    }
    for name in ("fine", "coarse"):
        mean, weights = _mean_and_weights(np.stack([sketch[name] for sketch in sketches]))
        template |= {f"{name}_template": mean, f"{name}_solver": _solver(mean, weights, aspect)}
        template[f"{name}_weights"] = np.sqrt(weights)
    steady = template["coarse_template"] * template.pop("coarse_weights")
    back = np.pad(np.linalg.inv(matrices), [(0, 0), (0, 0), (0, 1)])
    posed = np.stack([pulled(steady, motion, steady.shape).ravel() for motion in back])
    template["posed"] = posed / np.linalg.norm(posed, axis=1, keepdims=True).clip(min=1e-6)
    return Template(**{name: values.astype(np.float32) for name, values in template.items()})
