"""What holds for every method. Small random backbones keep it quick."""

import copy

import numpy as np
import onnxruntime
import pytest
from helpers.parts import good_parts, part, saved, small

from oddspot import Detector, ImageError

PAPER = {"memory_backbone": "same", "cells": 36, "int8": False}
CASES = {
    "default": ("dinov2", "default", {"cells": 36, "int8": False}),
    "default, two levels": ("vit", "default", {"cells": 64, "levels": 2, "views": 24, "int8": False}),
    "remp-ad": ("clip", "remp-ad", PAPER | {"painted": 8, "epochs": 4}),
    "musc": ("siglip", "musc", PAPER | {"painted": 8, "epochs": 4, "language": True, "vlpf": True}),
    "ccb-tsc": ("open_clip", "ccb-tsc", PAPER | {"steps": 20}),
}
GOOD = [small(pixels) for pixels in good_parts(3)]
QUERIES = [small(part(4)), small(part(7, "stain")), small(part(5))[:, :70]]


@pytest.fixture(scope="module", params=CASES)
def new(request, tiny):
    family, method, options = CASES[request.param]
    return lambda **more: Detector(method=method, backbone=tiny(family)[0], options=options, **more)


@pytest.fixture(scope="module")
def detector(new):
    return new().fit(GOOD)


def scores(detector):
    return [detector.predict(pixels).score for pixels in QUERIES]


def test_results_have_the_inputs_shape_and_masks_agree_with_verdicts(detector):
    for pixels in QUERIES:
        result = detector.predict(pixels)
        assert result.map.shape == result.mask.shape == pixels.shape[:2]
        assert np.isfinite(result.map).all()
        for moved in (result, result.at_threshold(result.score), result.at_threshold(result.score * 0.999)):
            assert moved.mask.any() == bool(moved.regions) == moved.is_anomalous
            assert sum(region.area for region in moved.regions) == moved.mask.sum()


def test_a_reference_scores_below_a_defect_and_a_region_can_be_explained(detector):
    bad = detector.predict(QUERIES[1], threshold=1e-6)
    assert detector.predict(GOOD[0]).score < bad.score
    found, reference = detector.explain(bad, bad.regions[0])
    assert found.shape == reference.shape


def test_a_score_is_the_same_by_path_in_a_batch_and_after_saving(detector, tmp_path):
    paths = [saved(pixels, tmp_path / f"{index}.png") for index, pixels in enumerate(QUERIES)]
    detector.save(tmp_path / "m.oddspot")
    loaded = Detector.load(tmp_path / "m.oddspot")
    assert [loaded.predict(path).score for path in paths] == scores(detector)
    assert loaded.threshold == detector.threshold
    if not detector.model.settings.options["tsc"]:
        assert [result.score for result in loaded.predict_many(paths)] == pytest.approx(scores(detector), rel=1e-3)


def test_adding_equals_fitting_at_once_and_the_same_seed_gives_the_same_model(new, detector):
    assert new().fit(GOOD[:2]).add(GOOD[2:]).fingerprint == detector.fingerprint


def test_a_failed_add_changes_nothing(detector, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    with pytest.raises(ImageError, match=r"bad\.png"):
        (trial := copy.copy(detector)).add([QUERIES[0], tmp_path / "bad.png"])
    assert trial.model is detector.model


def test_a_bad_example_is_flagged_from_then_on_and_can_be_taken_out_again(detector):
    taught = copy.copy(detector).add(bad={"stain": QUERIES[1]})
    assert (taught.predict(QUERIES[1]).defect_type, taught.predict(GOOD[0]).verdict) == ("stain", "normal")
    assert taught.remove("stain/bad image 1").fingerprint == detector.fingerprint


def test_training_lowers_the_loss(detector):
    if detector.settings.method == "default":
        assert not hasattr(detector.model.state, "losses")
    else:
        assert detector.model.state.losses[-1] < detector.model.state.losses[0]


def test_one_reference_and_its_copies_give_the_same_threshold(new):
    one, copies = new().fit(GOOD[0]), new().fit([GOOD[0]] * 3)
    assert 0 < one.threshold == copies.threshold
    assert not one.predict(GOOD[0]).is_anomalous


@pytest.mark.parametrize("count", [1, 7])
def test_together_keeps_the_order_and_a_bad_input_costs_one_row(detector, count):
    batch = [small(part(seed)) for seed in range(4, 4 + count)]
    results = list(detector.predict_many(["gone.png", *batch], together=True))
    assert [result.error for result in results] == ["no such file"] + [None] * count
    assert all(np.isfinite(result.score) and result.mask.any() == result.is_anomalous for result in results[1:])


def test_pytorch_agrees_with_openvino_within_two_percent(detector, tmp_path):
    detector.save(tmp_path / "m.oddspot")
    assert scores(Detector.load(tmp_path / "m.oddspot", device="torch-cpu")) == pytest.approx(
        scores(detector), rel=0.02
    )


def test_the_export_is_the_same_model(detector, tmp_path):
    detector.save(tmp_path / "m.oddspot")
    (plain := Detector.load(tmp_path / "m.oddspot", device="torch-cpu")).export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for pixels in QUERIES:
        (score, _, values), result = session.run(None, {"image": pixels}), plain.predict(pixels)
        assert score.item() == pytest.approx(result.score, rel=0.01)
        assert np.abs(values - result.map).mean() < 0.01 * result.map.max()
