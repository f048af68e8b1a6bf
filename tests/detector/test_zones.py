import copy

import cv2
import numpy as np
import pytest
from helpers.command import oddspot, rows_in
from helpers.parts import saved

from oddspot import Detector, ImageError, UsageError
from oddspot.images.transforms.zones import Zones

SIZE = (600, 900)
POCKETS = [(200, 220), (450, 210), (700, 220)]
COLOURS = [(200, 60, 40), (60, 170, 70), (200, 60, 40)]


def moved(picture, seed, shift=0):
    random = np.random.default_rng(seed)
    motion = cv2.getRotationMatrix2D((450, 300), random.normal(0, 1) + shift / 10, 1)
    motion[:, 2] += random.normal(0, 5, 2) + shift
    return cv2.warpAffine(picture, motion, SIZE[::-1], borderMode=cv2.BORDER_REPLICATE)


def tray(seed, shift=0, chip=None, smear=False, colours=COLOURS):
    picture = np.full((*SIZE, 3), 40, np.uint8)
    cv2.rectangle(picture, (90, 100), (810, 480), (150, 150, 155), -1)
    cv2.putText(picture, "TRAY 7", (130, 440), cv2.FONT_HERSHEY_SIMPLEX, 2, (20, 20, 20), 6)
    for index, (centre, colour) in enumerate(zip(POCKETS, colours, strict=True)):
        cv2.circle(picture, centre, 62, (70, 70, 70), -1, cv2.LINE_AA)
        cv2.circle(picture, centre, 48, colour, -1, cv2.LINE_AA)
        if index == chip:
            cv2.circle(picture, (centre[0] + 15, centre[1]), 5, (30, 20, 20), -1, cv2.LINE_AA)
    if smear:
        cv2.circle(picture, (600, 400), 30, (250, 250, 30), -1)
    noise = np.random.default_rng(seed).normal(0, 2, picture.shape)
    return (moved(picture, seed, shift) + noise).clip(0, 255).astype(np.uint8)


def pockets():
    """As they lie on the first reference."""
    mask = np.zeros(SIZE, np.uint8)
    for centre in POCKETS:
        cv2.circle(mask, centre, 70, 255, -1)
    return moved(mask, 0)


@pytest.fixture(scope="module")
def detector():
    return Detector(zones=pockets(), options={"cells": 100}).fit([tray(seed) for seed in range(4)])


def verdicts(result):
    return [zone.verdict for zone in result.zones]


@pytest.mark.parametrize("shift", [0, 50])
def test_each_zone_has_its_own_verdict_and_follows_the_part(detector, shift):
    good, chipped = detector.predict_many([tray(9, shift, smear=True), tray(9, shift, chip=1)])
    assert (good.verdict, verdicts(good)) == ("normal", ["normal"] * 3)
    assert (chipped.verdict, verdicts(chipped)) == ("anomalous", ["normal", "anomalous", "normal"])
    y, x = np.argwhere(np.abs(tray(9, shift, chip=1) - tray(9, shift).astype(int)).max(axis=2) > 50).mean(axis=0)
    left, top, right, bottom = chipped.zones[1].box
    assert (left + right) / 2 == pytest.approx(x - 15, abs=6)
    assert (top + bottom) / 2 == pytest.approx(y, abs=6)
    assert chipped.mask[int(y), int(x)]
    assert not chipped.map[450:].any()
    assert verdicts(chipped.at_threshold(99)) == ["normal"] * 3
    found, reference = detector.explain(chipped, chipped.regions[0])
    assert found.shape == reference.shape
    assert found.min() < reference[..., 0].min()


def test_a_zone_is_seen_at_the_full_working_resolution(detector):
    assert detector.smallest_visible_defect == pytest.approx(0.75 * 141 / 10, rel=0.05)


def test_things_that_have_changed_places_are_caught(detector):
    swapped = detector.predict(tray(9, colours=[COLOURS[1], COLOURS[0], COLOURS[2]]))
    assert verdicts(swapped) == ["anomalous", "anomalous", "normal"]


def test_zones_survive_saving_adding_and_the_loss_of_the_first_reference(detector, tmp_path):
    copy.copy(detector).save(model := tmp_path / "m.oddspot")
    assert (
        oddspot(
            "add", model, saved(tray(4), tmp_path / "more.png"), "--bad", saved(tray(5, chip=0), tmp_path / "bad.png")
        ).status
        == 0
    )
    assert "3 zones" in oddspot("remove", model, "image 1").out
    oddspot(
        "score",
        model,
        saved(tray(9, chip=2), tmp_path / "a.png"),
        tmp_path / "more.png",
        "--out",
        tmp_path,
        "--together",
    )
    assert [row["anomalous_zones"] for row in rows_in(tmp_path)] == ["3", ""]
    boxes = [[zone.box for zone in one.predict(tray(9)).zones] for one in (detector, Detector.load(model))]
    assert np.abs(np.subtract(*boxes)).max() <= 3


def test_zones_can_be_drawn_after_fitting_and_taken_away(quick):
    plain = quick().fit([tray(seed) for seed in range(3)])
    zoned = copy.copy(plain).set_zones(pockets()[::2, ::2])
    assert verdicts(zoned.predict(tray(9, smear=True))) == ["normal"] * 3
    assert zoned.set_zones(None).fingerprint == plain.fingerprint


def test_zones_are_numbered_as_one_reads_and_stray_dots_are_none():
    mask = np.zeros((100, 100), bool)
    mask[12:40, 5:30] = mask[8:36, 60:90] = mask[60:90, 50:70] = mask[62:92, 5:20] = mask[50, 50] = True
    assert Zones.read(mask).labels[[20, 20, 70, 70, 50], [10, 70, 10, 60, 50]].tolist() == [1, 2, 3, 4, 0]


def test_what_cannot_work_with_zones_is_named(detector, tmp_path):
    with pytest.raises(UsageError, match="shows 0 zones"):
        Detector(zones=np.zeros(SIZE, np.uint8)).fit(tray(0))
    with pytest.raises(ImageError, match="zones mask is 900 x 600"):
        detector.predict(tray(0)[:, :600])
    with pytest.raises(UsageError, match="--zones"):
        detector.export(tmp_path / "m.onnx")
