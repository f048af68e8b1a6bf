"""Live sources, and changes to a model that must lose nothing."""

import copy
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.parts import good_parts, part
from PIL import Image

from oddspot import Detector, UsageError


def refilled_array(frames):
    buffer = np.zeros_like(frames[0])
    for pixels in frames:
        buffer[...] = pixels
        yield buffer


def refilled_image(frames):
    buffer = Image.new("RGB", frames[0].shape[1::-1])
    for pixels in frames:
        buffer.frombytes(pixels.tobytes())
        yield buffer


@pytest.fixture(scope="module")
def two(quick):
    return quick().fit(good_parts(2))


@pytest.mark.parametrize("camera", [refilled_array, refilled_image])
def test_a_camera_may_refill_one_buffer(camera, fitted, quick, two):
    results = fitted.predict_many(camera([part(4), part(6, "crack"), part(5), part(4)]))
    assert [result.is_anomalous for result in results] == [False, True, False, False]
    whole = quick().fit(good_parts(4)).fingerprint
    assert quick().fit(camera(good_parts(4))).fingerprint == whole
    assert copy.copy(two).add(camera(good_parts(4)[2:])).fingerprint == whole


def test_a_threshold_that_was_set_stays_until_it_is_taken_back_or_the_model_is_fitted_anew(two):
    mask = np.zeros((560, 560), bool)
    mask[:50, :50] = True
    detector = copy.copy(two).set_threshold(0.3)
    assert "moved" not in detector.promise
    assert detector.add(part(2)).threshold == detector.set_ignore(mask).threshold == 0.3
    fitted = detector.model.calibration.fitted
    assert f"moved from {two.threshold:.3f} to {fitted:.3f}" in detector.promise
    assert copy.copy(detector).set_threshold(None).threshold == fitted
    assert detector.fit(good_parts(2)).threshold != 0.3


def test_references_added_from_several_threads_are_all_kept(two):
    detector = copy.copy(two)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(detector.add, [part(2), part(3), part(4)]))
    assert len(detector.model.references) == 5


@pytest.mark.parametrize("threshold", [np.float32(0.25), np.float64(0.25), np.int64(2)])
def test_any_kind_of_number_is_a_threshold(two, threshold):
    results = [
        two.predict(part(4), threshold=threshold),
        two.predict(part(4)).at_threshold(threshold),
        next(two.predict_many([part(4)], threshold=threshold)),
        copy.copy(two).set_threshold(threshold).predict(part(4)),
    ]
    assert [json.loads(json.dumps(result.to_dict()))["threshold"] for result in results] == [threshold] * 4


@pytest.mark.parametrize("threshold", ["0.5", 0, float("nan")])
def test_what_is_no_threshold_is_refused(two, threshold):
    with pytest.raises(UsageError, match="a number above 0"):
        two.predict(part(4), threshold=threshold)


def test_every_sink_gets_every_result_and_is_closed_after_an_error(two):
    class Listed(list):
        write = list.append

        def close(self):
            self.append("closed")

    def failing_camera():
        yield part(4)
        yield part(5)
        raise OSError("unplugged")

    sinks = [Listed(), Listed()]
    with pytest.raises(OSError, match="unplugged"):
        two.send(failing_camera(), sinks)
    assert [[getattr(one, "verdict", one) for one in sink] for sink in sinks] == [["normal", "normal", "closed"]] * 2


def test_help_shows_each_setting_as_a_keyword():
    assert {"preset", "false_alarms", "options", "ignore"} <= set(inspect.signature(Detector).parameters)
    with pytest.raises(UsageError, match="no setting 'presets'"):
        Detector(presets="fast")
