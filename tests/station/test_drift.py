from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.line import encoded
from helpers.parts import part, small
from PIL import Image

from oddspot.station import Drift, Station, WatchedFolder

CHANGES = {
    "the brightness": lambda pixels: (pixels * (2 / 3)).astype(np.uint8),
    "the sharpness": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1.5),
}


def feed(drift, results, count):
    """Gives it `count` parts drawn from these, and says whether it ever warned."""
    warned = False
    for index in np.random.default_rng(count).choice(len(results), count):
        drift.add(results[index])
        warned |= bool(drift.warnings)
    return warned


@pytest.fixture(scope="module", params=["drawn", "real"])
def line(request, quick):
    """A detector, and good parts that it has not seen."""
    if request.param == "drawn":
        return request.getfixturevalue("line_detector"), [small(part(seed)) for seed in range(4, 12)]
    files = sorted((request.getfixturevalue("data") / "industrial/bottle/train/good").iterdir())
    images = [small(np.asarray(Image.open(file).convert("RGB"))) for file in files[:20]]
    return quick().fit(images[:4]), images[4:]


def test_steady_parts_give_no_warning_and_a_change_gives_one_until_it_is_mended(line):
    detector, images = line
    drift, steady = Drift(detector.model), list(detector.predict_many(images))
    assert not feed(drift, steady, 1000)
    for name, change in CHANGES.items():
        # Even if the change has made rejects of them all.
        feed(drift, [detector.predict(change(pixels), threshold=1e-6) for pixels in images], 50)
        assert list(drift.warnings) == [name] and "below" in drift.warnings[name]
        feed(drift, steady, 50)
        assert not drift.warnings


def test_dimming_shows_where_dark_and_light_products_share_a_line(quick):
    def product(seed):
        pixels = small(part(seed % 4)) // (1 + seed % 2)
        pixels[:16] = 200
        return pixels

    detector = quick().fit([product(seed) for seed in range(4)])
    drift = Drift(detector.model)
    assert not feed(drift, [detector.predict(product(seed)) for seed in range(4)], 300)
    assert feed(drift, [detector.predict((product(seed) * 0.85).astype(np.uint8)) for seed in range(4)], 35)


def test_scores_that_creep_up_warn_before_any_false_alarm_and_rejects_do_not(line_detector, film):
    drift, good = Drift(line_detector.model), line_detector.predict(small(part(4)))
    usual, threshold = np.mean(line_detector.model.calibration.scores), line_detector.threshold
    assert not feed(drift, [replace(good, score=usual)] * 3 + [replace(good, score=3 * threshold)], 200)
    assert not feed(drift, [replace(good, score=usual)] * 30 + [line_detector.predict(film[4])], 200)
    feed(drift, [replace(good, score=0.1 * usual + 0.9 * threshold)], 50)
    assert list(drift.warnings) == ["the good parts' score"]


def test_a_station_says_so_once(line_model, inbox, history, film):
    dim = encoded(CHANGES["the brightness"](film[0]))
    for number in range(50):
        (inbox / f"{number}.png").write_bytes(dim)
    status = Station(line_model, WatchedFolder(inbox, once=True), history).run()
    assert [event.message for event in history.events() if event.kind == "drift"] == list(status.drift)
    assert "the brightness is 3" in status.drift[0]
