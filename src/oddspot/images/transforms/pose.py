"""Decides from the references whether parts lie one way, and builds the template that images are registered to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from oddspot.images.transforms.motion import STILL, inverse, pulled
from oddspot.images.transforms.resize import Size
from oddspot.images.transforms.template import LEAST_MISFIT, Template, make_template
from oddspot.runtime import Arrays
from oddspot.support.sampling import evenly

MOST_REFERENCES, MOST_ANCHORS, FOLDS = 24, 3, 4
# Unrelated textures reach a correlation of up to about 0.55 by chance, once the best of all poses is taken.
LEAST_MATCH = 0.6
# A rigid part matches closely or, on a busy background, matches fairly and keeps its size. Anatomy does neither.
CLOSE_MATCH, FAIR_MATCH, STEADY_SIZE = 0.9, 0.7, 0.01
# A reference lies another way when a wide turn or a mirror leaves this many times less misfit.
CLEARLY_BETTER = 2
# A reference with this many times the usual misfit is kept out of the template.
ODD_MISFIT = 4

Register = Callable[[Arrays], Arrays]


class Pose(BaseModel, frozen=True):
    """What the references say about how parts lie."""

    kind: Literal["fixed", "free"]
    # Completes "The pose is fixed: ..." for the user.
    reason: str
    # Whether the part keeps its shape, so that place can be compared with place, whichever way it lies.
    is_rigid: bool = False
    # Whether every reference lies as the template does. They then cannot show what a turn does to the shadows.
    seen_one_way: bool = False
    # The template's frame, in pixels at working size.
    size: Size | None = None
    # The motion from the first reference, which zones are drawn over, to the template.
    from_first: list[list[float]] = STILL.tolist()
    # By frame, how it lies against a template made without it. The pose cues are calibrated on these.
    left_out: dict[int, dict[str, float]] = {}

    def arrays(self) -> Arrays:
        """What a traced cue may need to know of it."""
        return {
            "any_way": np.array([self.kind == "free"], np.float32),
            "turns_unseen": np.array([self.kind == "free" and self.seen_one_way], np.float32),
        }

    @property
    def is_fixed_and_rigid(self) -> bool:
        """As a machined part in a fixture is, and anatomy is not."""
        return self.kind == "fixed" and self.is_rigid


@dataclass(frozen=True)
class _Alignment:
    template: Template
    left_out: dict[int, Arrays]
    # From the template to the first reference.
    to_first: np.ndarray

    def each(self, name: str) -> np.ndarray:
        return np.concatenate([found[name] for found in self.left_out.values()])

    @property
    def match(self) -> float:
        return float(np.median(self.each("match")))

    @property
    def is_rigid(self) -> bool:
        keeps_size = bool(self.each("resized").mean() < STEADY_SIZE)
        return self.match >= (FAIR_MATCH if keeps_size else CLOSE_MATCH)

    def as_pose(self, kind: Literal["fixed", "free"], reason: str, size: Size) -> tuple[Pose, Template]:
        left_out = {
            index: {name: found[name].item() for name in ("match", "overturned", "resized")}
            for index, found in self.left_out.items()
        }
        from_first = inverse(self.to_first).tolist()
        pose = Pose(
            kind=kind,
            reason=reason,
            is_rigid=self.is_rigid,
            seen_one_way=not self.each("turned").any(),
            size=size,
            from_first=from_first,
            left_out=left_out,
        )
        return pose, self.template


def _from_usual_pose(motions: np.ndarray, *, any_way: bool) -> np.ndarray:
    """The same motions from a frame in which the part has its usual place, size and turn, rather than the anchor's."""
    if not any_way:
        return motions @ np.linalg.pinv(np.vstack([np.median(motions, axis=0), [0, 0, 1]]))
    # There is no usual turn. The point that stays nearest to the frame's centre is put at the centre.
    linear = motions[..., :2] / np.median(np.sqrt(np.abs(np.linalg.det(motions[..., :2]))))
    offset = np.median(np.linalg.pinv(linear) @ motions[..., 2:], axis=0)
    return np.concatenate([linear, motions[..., 2:] - linear @ offset], axis=2)


def _align(all_sketches: Sequence[Arrays], aspect: float, register: Register, *, any_way: bool) -> _Alignment:
    chosen = evenly(len(all_sketches), MOST_REFERENCES)
    sketches = [all_sketches[index] for index in chosen]

    def template_of(some: Sequence[Arrays]) -> Arrays:
        return make_template(some, aspect, any_way=any_way).arrays()

    # Several anchors are tried, because the first reference may be the odd one.
    anchors = [template_of([sketches[index]]) for index in evenly(len(sketches), MOST_ANCHORS)]
    trials = [[register(sketch | anchor) for sketch in sketches] for anchor in anchors]
    best = max(trials, key=lambda trial: sum(found["match"][0] for found in trial))
    motions = _from_usual_pose(np.stack([found["motion"] for found in best]), any_way=any_way)
    misfits = np.array([1 + LEAST_MISFIT - found["match"][0] for found in best])
    # A reference that is upside down or broken would smear the template. The anchor's own misfit says nothing.
    usual = np.median(np.sort(misfits)[1:]) if len(sketches) > 1 else 1
    is_odd = (misfits > ODD_MISFIT * usual) | [found["overturned"][0] >= np.log(CLEARLY_BETTER) for found in best]
    aligned = {
        index: {name: pulled(values, motions[index], values.shape) for name, values in sketch.items()}
        for index, sketch in enumerate(sketches)
        if not is_odd[index] or is_odd.all()
    }
    count = min(FOLDS, len(sketches))
    without = [[one for index, one in aligned.items() if index % count != fold] for fold in range(count)]
    folds = [template_of(others or [*aligned.values()]) for others in without]
    left_out = {chosen[index]: register(sketch | folds[index % count]) for index, sketch in enumerate(sketches)}
    template = make_template([*aligned.values()], aspect, any_way=any_way)
    return _Alignment(template, left_out, register(sketches[0] | template.arrays())["motion"])


def learn_pose(sketches: Sequence[Arrays], size: Size, register: Register, asked: str) -> tuple[Pose, Template | None]:
    """`sketches` are the references', `size` is their usual one, and `register` runs `scoring.registration`."""
    aspect = size[1] / size[0]
    if asked == "fixed":
        fixed = _align(sketches, aspect, register, any_way=False)
        return fixed.as_pose("fixed", "as asked" + ("" if fixed.is_rigid else ", though their shapes vary"), size)
    if len(sketches) == 1:
        reason = "as asked" if asked == "free" else "one reference cannot show whether parts lie one way"
        return Pose(kind="free", reason=reason), None

    free = _align(sketches, aspect, register, any_way=True)
    reason = "as asked" if asked == "free" else "the references share no one shape"
    if asked == "auto" and free.match >= LEAST_MATCH:
        fixed = _align(sketches, aspect, register, any_way=False)
        upright, best = (1 + LEAST_MISFIT - alignment.each("match") for alignment in (fixed, free))
        # Among more than four references, a single one that lies another way is more likely a mistake than a habit.
        if (upright > CLEARLY_BETTER * best).sum() > (len(sketches) > 4):
            reason = "the references are turned or mirrored in several ways"
        elif fixed.match >= LEAST_MATCH:
            reason = "the references all lie one way" + ("" if fixed.is_rigid else ", though their shapes vary")
            return fixed.as_pose("fixed", reason, size)
    return free.as_pose("free", reason, size) if free.is_rigid else (Pose(kind="free", reason=reason), None)
