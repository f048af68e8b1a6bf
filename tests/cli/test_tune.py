import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.command import oddspot
from scipy.stats import binomtest

from oddspot import Detector
from oddspot.calibration.tuning import Rate, Tuning, Wanted


@pytest.mark.parametrize(("count", "total"), [(0, 5), (3, 40), (12, 12)])
def test_intervals_are_wilsons(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert Rate(count, total).interval == pytest.approx(tuple(expected), abs=1e-4)


def test_the_curve_holds_the_thresholds_that_nothing_beats():
    curve = Tuning(np.array([1.0, 2, 4]), np.array([3.0, 5, 6]), 1).curve()
    assert [(one.threshold, one.bad_passed.count, one.good_rejected.count) for one in curve] == [
        (2.5, 0, 1),
        (4.5, 1, 0),
    ]


@pytest.mark.parametrize("wanted", [Wanted(0.9, is_catch=True), Wanted(0.1, is_catch=False)])
def test_the_rate_that_was_asked_for_holds_on_new_parts(wanted):
    random, errors = np.random.default_rng(0), []
    for _ in range(2000):
        good, bad = random.lognormal(0, 0.3, 40), random.lognormal(0.5, 0.3, 40)
        tuned = Tuning(np.sort(good[1:]), np.sort(bad[1:]), 1).aiming_at(wanted)
        errors.append(bad[0] <= tuned.after if wanted.is_catch else good[0] > tuned.after)
    assert tuned.too_few is None
    assert 0.07 < np.mean(errors) < 0.11


def test_tune_shows_both_errors_and_sets_the_threshold_only_when_asked(model_path, parts, fitted, tmp_path):
    shutil.copy(model_path, model := tmp_path / "m.oddspot")
    words = ["tune", model, "--good", parts / "good"]
    for side, names in (("--good", "ab"), ("--bad", ("crack", "stain"))):
        words += [word for name in names for word in (side, parts / f"check/{name}.png")]
    ran = oddspot(*words)
    assert "Left out 4 parts" in ran.out
    assert "0 of 2  0.0% (0% to 66%)" in ran.out
    assert model.read_bytes() == model_path.read_bytes()

    assert "too few to tell a catch rate of 95%: that takes at least 19" in oddspot(*words, "--catch", 0.95).out
    tuned = Detector.load(model)
    assert tuned.threshold != fitted.threshold
    assert "by tuning for a catch rate of 95% on 2 good and 2 bad parts" in tuned.promise
    assert [result.is_anomalous for result in tuned.predict_many(parts / "check")] == [False, False, True, True]
    assert f"set: {tuned.threshold:.3f}" in "".join(ElementTree.parse(tmp_path / "m.tune.svg").getroot().itertext())

    assert oddspot(*words, "--catch", 0.9, "--false-alarms", 0.1).status == 2
    assert "not a plot that oddspot drew" in oddspot(*words, "--plot", model).err


def test_the_version_is_printed():
    assert oddspot("--version").out.startswith("oddspot 0.")
