"""Good and bad examples to three cues, their scales, the threshold, and the names of defects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspot.calibration.join import Scale
from oddspot.cues.known_defects.background import Backgrounds
from oddspot.cues.known_defects.examples import TINY, Compared, Example, defective
from oddspot.cues.known_defects.image_head import ImageHead, learn_image_head
from oddspot.cues.known_defects.joining import guard, learned_scale, threshold_margin
from oddspot.cues.known_defects.memory import Memory, learn_memory
from oddspot.cues.known_defects.naming import Namer
from oddspot.cues.known_defects.patch_head import PatchHead, learn_patch_head
from oddspot.support.record import ArrayRecord

REASON = "like a known defect"
# A threshold for the default rate of false alarms lies about this many spreads above a typical good score.
THRESHOLD_SPREADS = 2.0


@dataclass(frozen=True, kw_only=True)
class KnownDefects(ArrayRecord):
    """What a model keeps of its bad examples in order to score."""

    patch_head: PatchHead
    image_head: ImageHead
    memory: Memory
    namer: Namer

    def measure(self, picture: Compared) -> dict[str, tuple[Any, Any]]:
        """Each cue's (patches,) map and its score."""
        return {
            "defect_patch": self.patch_head.measure(picture),
            "defect_image": self.image_head.measure(picture),
            "defect_guard": (picture.map, picture.score),
            "defect_memory": self.memory.measure(picture),
        }


@dataclass(frozen=True)
class Lesson:
    """The known defects, and what follows for the calibration."""

    defects: KnownDefects
    scales: dict[str, Scale]
    # The good examples' left-out scores with the new cues, and the threshold from both sides.
    good_scores: np.ndarray
    threshold: float
    # For each bad example, which of its pictures shows the defect.
    defective: list[int]
    # The bad examples that would have passed had they not been shown.
    missed: list[int]


def learn(
    good: Sequence[Example],
    bad: Sequence[Example],
    types: Sequence[str | None],
    allowances: np.ndarray,
    threshold_for: Callable[[Any], float],
) -> Lesson:
    """`allowances` raise the threshold for bad volumes. `threshold_for` takes a score for each good example."""
    good_scores, bad_scores = (np.array([max(p.score for p in example) for example in side]) for side in (good, bad))
    first_threshold = threshold_for(good_scores)
    spread = max(TINY, (first_threshold - float(np.median(good_scores))) / THRESHOLD_SPREADS)

    backgrounds = Backgrounds.fit(good)
    showing = [defective(example) for example in bad]
    pictures = [example[index] for example, index in zip(bad, showing, strict=True)]
    defects = np.stack([picture.defect_weights() @ picture.features() for picture in pictures])
    patch_head, patch_good, patch_bad = learn_patch_head(good, bad, defects, backgrounds)
    image_head, image_good, image_bad = learn_image_head(good, bad)
    patch_scale, image_scale = (
        learned_scale(patch_good, patch_bad, spread),
        learned_scale(image_good, image_bad, spread),
    )

    added = patch_scale(patch_bad) + image_scale(image_bad)
    good_scores = good_scores + patch_scale(patch_good) + image_scale(image_good)
    threshold = threshold_for(good_scores) + threshold_margin(added, bad_scores - first_threshold, len(good), spread)
    unseen = guard(first_threshold, threshold, spread)

    # The heads nearly always add more to an example that they have seen, but the memory must not count on it.
    when_seen = [patch_scale(patch_head.score([one])) + image_scale(image_head.score([one])) for one in pictures]
    shown = np.array([one.score for one in pictures])
    lifts = threshold * allowances + spread - shown - unseen(shown) - np.minimum(added, when_seen)
    return Lesson(
        KnownDefects(
            patch_head=patch_head,
            image_head=image_head,
            memory=learn_memory(good, pictures, lifts, backgrounds),
            namer=Namer.fit(pictures, types, backgrounds),
        ),
        {
            "defect_patch": patch_scale,
            "defect_image": image_scale,
            "defect_guard": unseen,
            "defect_memory": Scale(gain=1),
        },
        good_scores,
        threshold,
        showing,
        np.flatnonzero(bad_scores + unseen(bad_scores) + added <= threshold * allowances).tolist(),
    )
