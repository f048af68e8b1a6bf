"""A saved model's threshold holds only while the mathematics does.

If a change moves these scores, raise `DefaultMethod.revision` and record the new ones under that number.
"""

import cv2
import pytest
from helpers import scenes

from oddspot import Detector
from oddspot.methods.default.method import DefaultMethod

# The threshold, and then the scores of a good part and of each fault, in float32.
BY_REVISION = {1: {"blister": [0.6887, 0.3897, 1.0373, 1.5138, 4.0443], "kit": [0.6245, 0.4783, 1.8692, 7.0866]}}
# A saved model holds its options, so a change of their defaults does not move it.
OPTIONS = {"cells": 64, "views": 8, "fading_views": 0, "token_depths": (8 / 12, 9 / 12)}
FAULTS = {"blister": ["pill_wrong_colour", "smaller", "upside_down"], "kit": ["cap_missing", "plug_wrong_colour"]}


@pytest.mark.parametrize("name", FAULTS)
def test_scores_move_only_with_the_revision(name):
    if name == "blister" and cv2.getVersionMajor() < 5:
        pytest.skip("OpenCV 4 draws the blister's text in another font, so it is another picture")
    scene, faults = getattr(scenes, name), FAULTS[name]
    detector = Detector(options=OPTIONS, device="torch-cpu")
    detector.fit([scene(seed) for seed in range(3)], bad=[scene(seed, faults[0]) for seed in (3, 4)])
    scores = [detector.predict(scene(5, fault)).score for fault in (None, *faults)]
    assert [detector.threshold, *scores] == pytest.approx(BY_REVISION[DefaultMethod.revision][name], rel=0.01)
