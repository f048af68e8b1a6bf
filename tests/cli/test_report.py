"""report.html in a real browser."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from helpers.page import expect_dark_theme
from helpers.parts import part, saved, small
from helpers.scans import phantom, write_series
from PIL import Image
from playwright.sync_api import expect

from oddspot import Result
from oddspot.sinks.report import report as report_module
from oddspot.sinks.report.pictures import HOTTEST, heat_levels
from oddspot.sinks.report.report import Report

HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>.png"
GOOD, STAINED = small(part(4), 224), small(part(7, "stain"), 224)
REFERENCES = [small(part(seed), 224) for seed in range(4)]


@pytest.fixture(scope="module")
def flange(quick):
    return quick().fit(REFERENCES)


@pytest.fixture
def opened(browser, tmp_path):
    """Takes a detector and its results, or else opens the report that is in `tmp_path`."""
    faults = []
    with browser.new_context() as context:

        def open_report(detector=None, results=()):
            if detector:
                report = Report(detector)
                for result in results:
                    report.write(result)
                report.save(tmp_path / "report.html")
            page, address = context.new_page(), (tmp_path / "report.html").as_uri()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request))
            page.goto(address)
            return page

        yield open_report
    assert faults == []


def test_the_worst_comes_first_with_its_reason_and_crop_and_names_stay_text(flange, opened):
    bad, broken = replace(flange.predict(STAINED), path=HOSTILE), Result("broken.png", error="the file is empty")
    page = opened(flange, [replace(flange.predict(GOOD), path="good.png"), broken, bad])
    expect(page.locator(".name")).to_have_text([HOSTILE, "good.png", "broken.png"])
    expect(page.locator(".reason")).to_have_text(bad.reason, ignore_case=True)
    expect(page.get_by_alt_text("Reference, region 1")).to_be_visible()
    expect(page.locator("#bars")).to_contain_text(f"threshold {flange.threshold:.3f}")
    assert page.title() != "run"
    page.get_by_role("button", name="Error 1").click()
    expect(page.locator("article")).to_contain_text("the file is empty")


def test_every_flagged_image_has_a_picture_that_can_be_enlarged(flange, opened, monkeypatch):
    monkeypatch.setattr(report_module, "MOST_IN_FULL", 10)
    results = [flange.predict(STAINED)] * 60 + [flange.predict(GOOD)] * 9940
    page = opened(flange, (replace(one, path=f"{number:05}.png") for number, one in enumerate(results)))
    expect(page.locator("article")).to_have_count(48)
    expect(page.locator("#pictured")).to_have_text("With pictures: 60 of 60 anomalous, and 0 of 9,940 normal.")
    page.get_by_label("Find a file").fill("0005")
    page.get_by_role("button", name="Enlarge 00058.png").click()
    page.keyboard.press("ArrowRight")
    picture = page.locator("#enlarged").get_by_alt_text("00059.png")
    assert picture.bounding_box()["height"] > 450
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_a_flagged_file_is_shown_at_its_own_size_unless_it_is_gone(flange, opened, tmp_path):
    results = [flange.predict(saved(part(7, "stain"), tmp_path / name)) for name in ("here.png", "gone.png")]
    (tmp_path / "gone.png").unlink()
    pictures = opened(flange, results).locator("article .picture")
    expect(pictures.first).to_have_js_property("naturalWidth", 560)
    expect(pictures.last).to_have_js_property("naturalWidth", results[1].shown.picture.shape[1])


def test_a_report_with_nothing_scored_opens_and_follows_the_systems_theme(flange, opened):
    page = opened(flange, [Result("cut.png", error="cut off")])
    expect(page.locator("article")).to_contain_text("cut off")
    expect_dark_theme(page)


def test_the_closest_bad_example_the_zones_and_the_ignored_region_are_shown(quick, opened, tmp_path):
    zones, ignore = np.zeros((2, 224, 224), np.uint8)
    zones[20:204, 20:108] = zones[20:204, 116:204] = ignore[:15, :60] = 255
    detector = quick(zones=zones, ignore=ignore).fit(REFERENCES, bad={"<i>oil": [STAINED]})
    (labelled := STAINED.copy())[:15, :60] = 255
    page = opened(detector, [detector.predict(saved(labelled, tmp_path / "labelled.png"))])
    shown = Image.open(io.BytesIO(base64.b64decode(page.locator(".picture").get_attribute("src").partition(",")[2])))
    assert (shown.size, np.asarray(shown)[:8, :48].max() < 30) == ((224, 224), True)
    expect(page.locator(".crops").first.locator("figcaption")).to_have_text(["Found", "Reference", "Bad example"])
    expect(page.locator(".reason")).to_contain_text("type: <i>oil")
    expect(page.locator(".zones li")).to_have_count(2)
    expect(page.get_by_role("img", name="Ignored region")).to_be_visible()
    expect(page.locator("#model")).to_contain_text(f"{detector.info().pose} pose")


def test_after_a_resume_it_says_truly_what_has_pictures_and_shows_every_flagged_slice(quick, opened, tmp_path):
    head = quick().fit([write_series(phantom(seed, slices=4), tmp_path / f"good/{seed}") for seed in range(3)])
    (volume := phantom(5, slices=7))[1:6, 30:60, 25:50] = 900
    write_series(volume, tmp_path / "in/bad")
    write_series(phantom(0, slices=4), tmp_path / "in/earlier")
    head.score(tmp_path / "in", tmp_path)
    write_series(phantom(1, slices=4), tmp_path / "in/later")
    head.score(tmp_path / "in", tmp_path, resume=True)
    page = opened()
    expect(page.locator("#pictured")).to_have_text("With pictures: 1 of 1 anomalous, and 1 of 2 normal.")
    expect(page.locator("article .picture")).to_have_count(2)
    expect(page.locator("#promise")).to_have_text(head.promise)
    expect(page.locator(".slices button")).to_have_text(list("12345"))
    expect(page.locator(".findings")).to_contain_text("Finding 1 slices 1 to 5")
    page.get_by_role("button", name="Slice 5").click()
    file = head.predict(tmp_path / "in/bad").slices[5].path.rpartition("/")[2]
    expect(page.locator(".slice").first).to_contain_text(f"Slice 5 · {file}")


def test_a_good_image_looks_cool_and_a_defect_hot(fitted):
    good, bad = (heat_levels(fitted.predict(pixels), (80, 80)) for pixels in (part(4), part(7, "stain")))
    assert good.max() < 255 / HOTTEST < bad.max()
