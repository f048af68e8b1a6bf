"""The default method with its real weights."""

import copy

import numpy as np
import pytest
from helpers.parts import good_parts, part

from oddspot import Detector, ImageError, UsageError
from oddspot.demo.parts import DEFECTS
from oddspot.pipeline.preprocessor import Preprocessor


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_flagged_where_it_is(fitted, defect):
    result = fitted.predict(part(6, defect))
    change = np.abs(part(6, defect) - part(6).astype(int)).max(axis=2) > 30
    assert result.is_anomalous
    assert change[result.mask].sum() > 0.3 * change.sum()
    assert result.mask.mean() < 0.1
    assert result.regions[0].peak == result.map.max()


def test_good_parts_pass_with_empty_masks(fitted):
    results = list(fitted.predict_many(part(seed) for seed in range(4, 9)))
    assert [(result.verdict, result.mask.any(), result.regions) for result in results] == [("normal", False, [])] * 5


FRAMES = {
    "black": np.zeros_like,
    "grey": lambda pixels: np.full_like(pixels, 90),
    "dark": lambda pixels: pixels // 3,
    "blown out": lambda pixels: (pixels * 3.0).clip(max=255).astype(np.uint8),
    "noise": lambda pixels: np.random.default_rng(0).integers(0, 180, pixels.shape, np.uint8),
    "one pixel": lambda pixels: pixels[:1, :1],
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_blank_badly_exposed_or_foreign_frame_is_never_normal(fitted, name):
    result = fitted.predict(FRAMES[name](part(4)))
    assert result.is_anomalous
    assert result.mask.any()


def test_a_defective_reference_is_named_and_does_not_blind_the_detector(fitted):
    detector = copy.copy(fitted).add(part(8, "stain"))
    assert detector.odd_references == ["image 5"]
    assert fitted.odd_references == []
    assert detector.predict(part(6, "crack")).is_anomalous
    assert detector.predict(part(7, "stain")).is_anomalous


def test_the_promise_says_how_many_more_images_are_needed(fitted):
    assert "4 references can promise only 40%, and 5% needs 35 more" in fitted.promise
    assert Detector(preset="fast", false_alarms=0.5).fit(good_parts(3)).promise.startswith("At most 50%")


def test_a_threshold_moves_verdicts_and_masks_and_not_scores(fitted):
    usual, strict, lax = (fitted.predict(part(6, "crack"), threshold=t) for t in (None, fitted.threshold / 2, 9))
    assert usual.score == strict.score == lax.score
    assert strict.mask.sum() > usual.mask.sum() > lax.mask.sum() == 0


def test_changes_under_the_ignore_mask_do_not_count_and_one_beside_it_does():
    mask = np.zeros((560, 560), bool)
    mask[90:130, 230:330] = True
    detector = Detector(ignore=mask).fit(good_parts(3))
    stamped, marked = part(4), part(4)
    stamped[mask] = np.random.default_rng(0).integers(0, 255, (mask.sum(), 3))
    marked[134:160, 270:296] = (90, 20, 10)
    assert detector.predict(stamped).score == detector.predict(part(4)).score
    assert not detector.predict(stamped).is_anomalous
    assert detector.predict(marked).mask[147, 283]
    assert not detector.predict(marked).mask[mask].any()
    with pytest.raises(ImageError, match="ignore mask is 560 x 560"):
        detector.predict(part(4)[:500])


def test_tiles_find_a_small_mark_on_a_tiles_edge():
    def sheet(seed):
        return np.random.default_rng(seed).normal(150, 5, (256, 1100)).astype(np.uint8)

    detector = Detector(preset="fast", smallest_defect=12).fit([sheet(0), sheet(1)])
    assert detector.smallest_visible_defect == pytest.approx(12, abs=0.5)
    preprocessor = Preprocessor.of(detector.model, detector.runtime)
    working = preprocessor.working_size((256, 1100))
    edge = round(preprocessor.tiles(working)[2].left * 1100 / working[1])
    marked = sheet(2)
    marked[100:112, edge - 6 : edge + 6] = 90
    assert not detector.predict(sheet(2)).is_anomalous
    assert detector.predict(marked).mask[106, edge]


def test_an_all_good_batch_stays_good_together(fitted):
    batch = [part(seed) for seed in range(4, 16)]
    assert not any(result.is_anomalous for result in fitted.predict_many(batch, together=True))
    assert list(fitted.predict_many([*batch, part(6, "crack")], together=True))[-1].is_anomalous


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"preset": "quick"}, "preset"),
        ({"false_alarms": 5}, "less than 1"),
        ({"options": {"ctb": False}}, "no setting 'ctb'"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(UsageError, match=cause):
        Detector(**settings)


def test_scoring_needs_references():
    with pytest.raises(UsageError, match="no references"):
        Detector().predict(part(4))


@pytest.mark.parametrize("name", ["industrial/magnetic_tile", "medical/breast_ultrasound"])
@pytest.mark.parametrize("shots", [1, 4])
def test_something_else_is_not_normal_even_where_good_images_vary_much(data, name, shots):
    detector = Detector().fit(sorted((data / name / "train/good").iterdir())[:shots])
    others = [min(folder.iterdir()) for folder in data.glob("*/*/train/good") if not folder.is_relative_to(data / name)]
    assert [result.verdict for result in detector.predict_many(others)] == ["anomalous"] * 10
