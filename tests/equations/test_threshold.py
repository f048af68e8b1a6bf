import numpy as np
import pytest

from oddspot.calibration.calibration import Calibration
from oddspot.calibration.threshold import ThresholdRule, images_needed, odd_ones


def calibration(scores, rate=0.05, odd=0, spread=0.03):
    rule = ThresholdRule(rate, nudged=0.01, usual_spread=spread, odd=odd)
    facts = {"joins": [], "independent": True, "map_floor": 0, "map_ratio": 1, "odd_count": odd}
    return Calibration(
        false_alarms=rate, scores=sorted(scores), good=rule.good_scores(scores), fitted=rule.threshold(scores), **facts
    )


def test_how_many_images_a_rate_needs():
    assert [images_needed(rate) for rate in (0.2, 0.05, 0.01)] == [9, 39, 199]
    assert images_needed(0.05, odd=3) == 79


@pytest.mark.parametrize(("count", "rate"), [(39, 0.05), (59, 0.05), (29, 0.1)])
def test_the_conformal_threshold_keeps_its_rate_on_any_distribution(count, rate):
    draws = 0.2 + np.random.default_rng(0).pareto(2, (6000, count + 1))
    alarms = [new > ThresholdRule(rate, 0.01, 0.03).threshold(scores) for new, *scores in draws.tolist()]
    assert np.mean(alarms) == pytest.approx(rate, abs=0.012)


def test_p_values_agree_with_the_conformal_verdict():
    fitted = calibration(np.linspace(0.1, 0.5, 39).tolist())
    for score in np.linspace(0, 0.6, 200):
        assert (score > fitted.fitted) == (fitted.p_value(score) <= 0.05)


@pytest.mark.parametrize("count", [19, 30, 38, 39])
def test_one_poor_reference_does_not_set_the_threshold_alone(count):
    assert calibration([*np.linspace(0.2, 0.3, count - 1), 0.45]).fitted < 0.38


def test_steady_references_are_not_swamped_by_the_usual_spread():
    assert calibration([0.015, 0.016, 0.014, 0.015], spread=0.068).fitted < 0.035


def test_too_few_references_say_what_can_be_promised():
    assert "promise only 40%, and 5% needs 35 more" in calibration([0.2, 0.21, 0.22, 0.23]).promise()
    assert "needs 38 more" in calibration([]).promise()


def test_a_long_normal_volume_is_not_flagged_for_its_length():
    random = np.random.default_rng(0)
    fitted = calibration(random.lognormal(-1.2, 0.1, 200).tolist())
    worst = random.lognormal(-1.2, 0.1, (2000, 300)).max(axis=1)
    assert (worst > fitted.fitted).mean() > 0.99
    assert (worst > fitted.fitted * fitted.allowance(300)).mean() < 0.12


def test_odd_references_need_three_to_tell():
    assert odd_ones(np.array([0.2, 0.9, 0.21, 0.22]), 0.03) == [1]
    assert odd_ones(np.array([0.2, 0.9]), 0.03) == []
