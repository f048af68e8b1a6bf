"""Parts that are put together wrongly, or are the wrong colour or the wrong way up, under default settings."""

import copy

import cv2
import numpy as np
import onnxruntime
import pytest
from helpers import scenes
from helpers.parts import part

from oddspot import Detector


@pytest.fixture(scope="module")
def blisters():
    return Detector().fit([scenes.blister(seed) for seed in range(6)])


@pytest.fixture(scope="module")
def plates():
    return Detector(preset="fast").fit([scenes.plate(seed) for seed in range(6)])


@pytest.mark.parametrize("fault", scenes.BLISTER_FAULTS)
def test_a_wrong_assembly_is_caught(blisters, fault):
    assert (blisters.info().pose, blisters.predict(scenes.blister(20, fault)).verdict) == ("fixed", "anomalous")


@pytest.mark.parametrize("change", scenes.HARMLESS)
def test_a_slight_turn_a_shift_and_other_light_are_harmless(blisters, change):
    result = blisters.predict(scenes.blister(21, **scenes.HARMLESS[change]))
    assert (result.verdict, result.reason) == ("normal", None)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("upside_down", "wrong way"), ("mirrored", "wrong way"), ("smaller", "size"), ("pill_wrong_colour", "colour")],
)
def test_the_reason_names_the_cue_that_fired(blisters, fault, words):
    assert words in blisters.predict(scenes.blister(20, fault)).reason


def test_a_wrong_colour_is_shown_where_it_is_on_a_turned_and_shifted_part(blisters):
    good, bad = (scenes.blister(22, fault, turn=9, shift=(0.08, 0)) for fault in (None, "pill_wrong_colour"))
    result, changed = blisters.predict(bad), np.abs(bad - good.astype(int)).max(axis=2) > 40
    assert changed.flat[result.map.argmax()]
    assert result.mask.mean() < 0.1


def test_parts_that_lie_any_way_get_a_free_pose_and_still_lose_nothing(plates):
    assert plates.info().pose == "free"
    results = plates.predict_many([scenes.plate(20), *(scenes.plate(21, fault) for fault in scenes.PLATE_FAULTS)])
    assert [result.verdict for result in results] == ["normal"] + ["anomalous"] * len(scenes.PLATE_FAULTS)


def test_a_free_pose_lets_a_turned_part_pass_but_not_a_recoloured_one():
    detector = Detector(preset="fast", pose="free").fit([scenes.blister(seed) for seed in range(4)])
    results = detector.predict_many([scenes.blister(20, "upside_down"), scenes.blister(20)[..., ::-1]])
    assert [result.verdict for result in results] == ["normal", "anomalous"]


def test_an_odd_reference_does_not_hide_its_own_defect(blisters):
    detector = copy.copy(blisters).add(scenes.blister(7, "print_missing"))
    assert detector.odd_references == ["image 7"]
    assert detector.predict(scenes.blister(20, "print_missing")).is_anomalous
    assert detector.predict(scenes.blister(7, "print_missing")).is_anomalous


def test_among_few_references_the_only_one_of_its_colour_is_a_good_variant():
    good = [*(scenes.blister(seed) for seed in range(3)), scenes.blister(3, "pill_wrong_colour")]
    detector = Detector(preset="fast").fit(good)
    assert (detector.odd_references, detector.predict(good[3]).verdict) == ([], "normal")


def test_steady_references_give_a_tight_threshold():
    y, x = np.mgrid[:200, :200] / 200

    def plate(seed, dent=0):
        surface = 300 + 5 * np.cos(14 * x) * y - dent * (np.hypot(x - 0.6, y - 0.4) < 0.04)
        return np.float32(surface + np.random.default_rng(seed).normal(0, 0.01, x.shape))

    detector = Detector(preset="fast").fit([plate(seed) for seed in range(4)])
    assert [result.verdict for result in detector.predict_many([plate(5), plate(6, dent=1)])] == ["normal", "anomalous"]


def test_the_export_registers_and_gives_the_same_verdicts(blisters, tmp_path):
    blisters.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for fault in (None, "upside_down", "pill_wrong_colour", "smaller"):
        pixels = scenes.blister(23, fault, turn=8, shift=(0.05, 0.05))
        assert session.run(None, {"image": pixels})[1].item() == blisters.predict(pixels).is_anomalous == bool(fault)


def test_tiles_keep_the_pose():
    detector = Detector(options={"cells": 100}, smallest_defect=24).fit([scenes.blister(seed) for seed in range(3)])
    good, upside_down = detector.predict_many([scenes.blister(20), scenes.blister(20, "upside_down")])
    assert len(good.shown.matches) > 1
    assert (good.verdict, upside_down.reason) == ("normal", "the wrong way round, or mirrored")


@pytest.mark.parametrize("kind", [np.uint8, np.float32])
def test_marks_up_to_the_tolerated_size_pass_and_larger_or_longer_ones_do_not(fitted, kind):
    def marked(end, width):
        return cv2.line(part(4), (30, 40), end, (250, 250, 250), width).astype(kind)

    detector = Detector(tolerate=8).fit([part(seed).astype(kind) for seed in range(4)])
    speck, blot, scratch = marked((30, 40), 6), marked((30, 40), 24), marked((110, 20), 2)
    assert fitted.predict(speck.astype(np.uint8)).is_anomalous
    assert [result.is_anomalous for result in detector.predict_many([speck, blot, scratch])] == [False, True, True]
