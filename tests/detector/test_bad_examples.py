"""Learning from mistakes, with real weights."""

import copy
import json

import nibabel
import numpy as np
import onnxruntime
import pytest
from helpers.command import oddspot, rows_in
from helpers.parts import good_parts, part, saved, small
from helpers.scans import nifti_of, phantom, write_series

from oddspot import Detector, ImageError, UsageError
from oddspot.sources.rejects import find_rejects


def faint(seed, defect, strength=0.15):
    """A defect too weak for the references alone to show."""
    return (part(seed) + strength * (part(seed, defect) - part(seed).astype(float))).round().astype(np.uint8)


@pytest.fixture(scope="module")
def taught(fitted):
    bad = {defect: [part(seed, defect) for seed in (10, 11, 12)] for defect in ("stain", "crack")}
    return copy.copy(fitted).add(bad=bad)


def test_a_part_that_passed_is_flagged_once_it_is_shown_and_so_is_another_photo_of_it(fitted):
    missed = faint(8, "crack")
    again = np.roll(missed, (11, -9), axis=(0, 1))
    assert not any(result.is_anomalous for result in fitted.predict_many([missed, again]))
    detector = copy.copy(fitted).add(bad=missed)
    assert [result.reason for result in detector.predict_many([missed, again])] == ["like a known defect"] * 2
    assert not any(result.is_anomalous for result in detector.predict_many([part(seed) for seed in range(4, 9)]))


def test_a_type_is_named_and_a_kind_that_was_never_shown_is_still_caught(taught):
    results = list(taught.predict_many([part(6, defect) for defect in ("stain", "crack", "dent", "chip", None)]))
    assert [result.is_anomalous for result in results] == [True] * 4 + [False]
    assert [result.defect_type for result in results[:2] + results[4:]] == ["stain", "crack", None]
    assert taught.predict(np.random.default_rng(0).integers(0, 200, (560, 560, 3), np.uint8)).defect_type is None
    name, crop = taught.closest_bad(results[0], results[0].regions[0])
    assert name.startswith("stain/")
    assert (crop[..., 0] - crop[..., 2].astype(int)).max() > 40


def test_a_lone_example_lends_its_type_only_to_its_like(fitted):
    detector = copy.copy(fitted).add(bad={"dent": part(10, "dent")})
    results = detector.predict_many([part(6, defect) for defect in ("dent", "scratch", "chip", "crack")])
    assert [result.defect_type for result in results] == ["dent", None, None, None]


def test_a_good_image_filed_as_bad_is_named_and_does_little_harm(taught):
    detector = copy.copy(taught).add(bad=part(13))
    assert [one.name for one in detector.info().bad if one.doubtful] == ["bad image 7"]
    results = detector.predict_many([*(part(seed) for seed in range(4, 9)), part(6, "dent")])
    assert [result.is_anomalous for result in results] == [False] * 5 + [True]


def test_the_export_and_the_saved_file_hold_what_was_learned(fitted, tmp_path):
    copy.copy(fitted).add(bad=[faint(seed, "crack") for seed in (8, 9, 10)]).save(tmp_path / "m.oddspot")
    (plain := Detector.load(tmp_path / "m.oddspot", device="torch-cpu")).export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for pixels, is_bad in ((faint(8, "crack"), True), (part(4), False)):
        score, flagged, _ = session.run(None, {"image": pixels})
        assert score.item() == pytest.approx(plain.predict(pixels).score, rel=0.01)
        assert flagged.item() == is_bad


def test_the_commands_teach_list_and_forget(quick, tmp_path):
    for seed in range(3):
        saved(part(seed), tmp_path / f"parts/{seed}.png")
    for seed, defect in enumerate(["stain", "stain", "=crack"]):
        saved(part(seed + 6, defect.strip("=")), tmp_path / f"parts/rejects/{defect}/{seed % 2}.png")
    changed = np.abs(part(6, "stain") - part(6).astype(int)).max(axis=2) > 30
    saved(changed, tmp_path / "masks/stain/0_mask.png")
    model, rejects, options = tmp_path / "m.oddspot", tmp_path / "parts/rejects", ("--set", "cells=100")
    ran = oddspot("fit", tmp_path / "parts", "-o", model, "--bad", rejects, "--bad-masks", tmp_path / "masks", *options)
    assert "3 references, 3 bad examples" in ran.out
    assert "would have caught 3 of 3" in ran.out
    facts = json.loads(oddspot("info", model, "--json").out)
    assert [(one["name"], one["has_mask"]) for one in facts["bad"]] == [
        ("=crack/0.png", False),
        ("stain/0.png", True),
        ("stain/1.png", False),
    ]
    assert f"Fingerprint {facts['fingerprint']}, format 2" in oddspot("info", model).out
    oddspot("score", model, rejects, "--out", tmp_path / "out")
    assert [row["defect_type"] for row in rows_in(tmp_path / "out")] == ["'=crack", "stain", "stain"]

    assert "holds no image called" in oddspot("remove", model, "2.png", "7.png").err
    assert oddspot("remove", model, "2.png", "=crack/0.png", rejects / "stain/0.png").status == 0
    never = tmp_path / "never.oddspot"
    oddspot("fit", *(tmp_path / f"parts/{seed}.png" for seed in range(2)), "-o", never, *options)
    with Detector.editing(never) as detector:
        detector.add(bad={"stain": rejects / "stain/1.png"})
    assert Detector.load(model).fingerprint == Detector.load(never).fingerprint
    assert "at least one reference" in oddspot("remove", model, "0.png", "1.png").err


def test_an_image_changes_sides_and_a_copy_counts_once(quick):
    detector = quick().fit([*good_parts(3), part(0)]).add(bad=[part(2), part(2)])
    assert (len(detector.info().references), len(detector.info().bad)) == (2, 1)
    assert detector.add(part(2)).fingerprint == quick().fit(good_parts(3)).fingerprint


def test_images_with_one_name_can_each_be_removed(quick, tmp_path):
    detector = quick().fit([saved(part(seed), tmp_path / f"{seed}/a.png") for seed in range(3)])
    with pytest.raises(UsageError, match=r"any of 'a.png \(1\)'"):
        detector.remove("a.png")
    assert np.array_equal(detector.remove("a.png (1)").picture_of("a.png (1)"), detector.predict(part(1)).shown.picture)


def test_one_reference_and_one_bad_example_are_enough(quick):
    detector = quick().fit(part(0), bad=faint(8, "stain", 0.5))
    assert [result.is_anomalous for result in detector.predict_many([part(0), faint(8, "stain", 0.5)])] == [False, True]


def test_a_bad_volume_with_its_mask_teaches_its_lesion(quick, tmp_path):
    for seed in range(2):
        write_series(phantom(seed, slices=3), tmp_path / f"good/{seed}")
    lesion = phantom(5, slices=4, lesion_at=2)
    write_series(lesion, tmp_path / "bad/lesion/Ms Smith")
    (tmp_path / "masks").mkdir()
    nibabel.save(nifti_of(np.int16(lesion != phantom(5, slices=4))), tmp_path / "masks/Ms Smith.nii.gz")
    detector = quick().fit(tmp_path / "good", bad=tmp_path / "bad", bad_masks=tmp_path / "masks")
    result = detector.predict(tmp_path / "bad/lesion/Ms Smith")
    assert (result.defect_type, [one.is_anomalous for one in result.slices]) == ("lesion", [False, False, True, False])
    assert [reject.defect_type for reject in find_rejects(tmp_path / "bad/lesion", None, ())] == [None]


def test_masks_that_do_not_fit_are_named(quick, tmp_path):
    detector, bad = quick().fit(good_parts(2)), saved(part(6, "stain"), tmp_path / "bad/a.png")
    with pytest.raises(ImageError, match="its mask is 560 x 100"):
        detector.add(bad=bad, bad_masks=[np.ones((100, 560), bool)])
    with pytest.raises(UsageError, match="no mask that is named after"):
        detector.add(bad=bad, bad_masks=saved(small(part(0)), tmp_path / "masks/b.png").parent)
    with pytest.raises(UsageError, match="2 masks for 1"):
        detector.add(bad=bad, bad_masks=[None, None])
