"""The review page in a real browser: checking, labelling and teaching."""

import csv

import numpy as np
import pytest
from helpers.page import button, downloaded, drag, drop, expect_dark_theme, open_result, press, settle, type_key
from helpers.parts import part, small
from playwright.sync_api import expect

from oddspot import Detector
from oddspot.sinks.report.pictures import png


@pytest.fixture
def page(serve, visit, photos):
    """With two good parts and two bad ones scored."""
    page = visit(serve())
    drop(page, "check", *sorted((photos / "check").iterdir()))
    expect(page.locator("#counts")).to_have_text("2 of 4 anomalous")
    expect(page.locator("#frame .picture")).to_be_visible()
    return page


def table(page):
    return {row["path"]: row for row in csv.DictReader(downloaded(page, "CSV").read_text().splitlines())}


def test_the_whole_job_from_no_model(serve, visit, quick, photos):
    page = visit(serve(quick()))
    counts = page.locator("#counts")
    expect(page.locator("#welcome")).to_contain_text("Show it what good looks like")
    drop(page, "good", *sorted((photos / "good").iterdir()))
    expect(page.locator("#strip-references img")).to_have_count(4)
    drop(page, "check", *sorted((photos / "check").iterdir()), ("<b>x.png", b"no picture"))
    expect(counts).to_have_text("2 of 4 anomalous, 1 not scored")
    expect(page.locator(".result .verdict")).to_have_text(["anomalous"] * 2 + ["normal"] * 2 + ["error"])
    expect(page.locator(".result b").last).to_have_text("<b>x.png")
    expect(page.get_by_alt_text("Reference, region 1")).to_be_visible()
    expect(page.locator("#model-facts")).to_contain_text("pose")
    open_result(page, "stain.png")
    expect(page.locator("#open-reason")).to_have_text(table(page)["stain.png"]["reason"], ignore_case=True)

    type_key(page.locator("#threshold"), "End")
    expect(counts).to_contain_text("0 of 4 anomalous")
    expect(page.locator("#explanations")).to_contain_text("Nothing here is above the threshold")
    assert ",anomalous," not in downloaded(page, "CSV").read_text()
    press(page, "Reset")
    expect(counts).to_contain_text("2 of 4 anomalous")
    assert "crack.png" in downloaded(page, "Report").read_text()

    expect(page.locator("#unsaved")).to_have_text("Unsaved: download the model")
    assert len(Detector.load(downloaded(page, "Model")).model.references) == 4
    expect(page.locator("#unsaved")).to_be_hidden()


def test_mistakes_are_counted_as_the_threshold_moves_and_overrulings_reach_the_csv(page):
    mistakes = page.locator("#mistakes")
    for name, key in (("stain.png", "b"), ("crack.png", "g"), ("b.png", "g")):
        open_result(page, name)
        page.keyboard.press(key)
    expect(mistakes).to_have_text("Bad parts passed: 0 of 1. Good parts rejected: 1 of 2.")
    drag(page, page.locator("#threshold"), (0.5, 0.5), (1, 0.5))
    expect(mistakes).to_have_text("Bad parts passed: 1 of 1. Good parts rejected: 0 of 2.")
    type_key(page.locator("#threshold"), "Home")
    expect(mistakes).to_have_text("Bad parts passed: 0 of 1. Good parts rejected: 2 of 2.")
    press(page, "Reset")
    rows = table(page)
    cells = [[rows[f"{name}.png"][column] for column in ("verdict", "label", "overruled")] for name in ("crack", "a")]
    assert cells == [["anomalous", "good", "normal"], ["normal", "", ""]]


def test_the_images_that_would_teach_most_come_first(page, flange, photos):
    distances = {
        path.name: abs(np.log(flange.predict(path).score / flange.threshold)) for path in (photos / "check").iterdir()
    }
    closest_first = sorted(distances, key=distances.get)
    page.get_by_label("Order").select_option("Most to learn from first")
    expect(page.locator(".result b")).to_have_text(closest_first)
    press(page, "Good")
    press(page, "Next to label")
    expect(page.locator("#open-name")).to_have_text(closest_first[1])


def test_a_bad_part_is_taught_with_a_type_and_a_mask_and_removed_again(page):
    open_result(page, "stain.png")
    press(page, "This one is bad")
    page.get_by_label("Defect type").fill("=oil")
    spot = page.locator("#frame .box").first.evaluate("box => [box.style.left, box.style.top].map(parseFloat)")
    drag(page, page.locator("#easel canvas"), *(np.array(spot) / 100 + step for step in (0.05, 0.15)))
    press(page, "Add as a bad example")
    expect(page.locator("#open-reason")).to_contain_text("type: =oil")
    expect(page.get_by_alt_text("Bad example, region 1")).to_be_visible()
    expect(page.locator(".result", has_text="stain.png")).to_contain_text("now a bad example")
    settle(page)
    assert ",bad,'=oil," in downloaded(page, "CSV").read_text()
    [example] = Detector.load(downloaded(page, "Model")).model.bad
    assert 0 < example.masks[0].mean() / 255 < 0.1

    press(page, "See, remove")
    press(page, "Remove =oil/stain.png")
    expect(page.locator("#gallery-bad li")).to_have_count(0)
    expect(page.locator("#gallery li button:focus")).to_have_count(1)
    press(page, "Close")
    expect(page.locator("#results")).not_to_contain_text("now a bad example")


def test_a_wrong_reference_is_marked_and_removed(serve, visit, flange):
    page = visit(serve())
    drop(page, "good", ("noise.png", png(np.random.default_rng(0).integers(0, 255, (224, 224, 3), np.uint8))))
    expect(page.locator("#odd-references")).to_contain_text("noise.png")
    press(page, "See, remove")
    expect(page.locator("#gallery .odd")).to_contain_text("noise.png")
    press(page, "Remove noise.png")
    expect(page.locator("#gallery-references li")).to_have_count(4)
    press(page, "Close")
    assert Detector.load(downloaded(page, "Model")).threshold == flange.threshold


def test_zones_are_drawn_and_each_shows_its_verdict(page):
    open_result(page, "stain.png")
    press(page, "Draw zones")
    for corners in (((0.1, 0.1), (0.48, 0.9)), ((0.52, 0.1), (0.9, 0.9))):
        drag(page, page.locator("#easel canvas"), *corners)
    press(page, "Apply")
    expect(page.locator("#frame .zone")).to_have_text(["1", "2"])
    expect(page.get_by_role("list", name="Zones")).to_contain_text("anomalous")
    press(page, "Edit zones")
    press(page, "Wipe")
    press(page, "Apply")
    expect(button(page, "Draw zones")).to_be_visible()


def test_the_ignored_region_is_drawn_and_works_on_references_of_different_sizes(page):
    drop(page, "good", ("larger.png", png(small(part(8), 300))))
    expect(page.locator("#strip-references img")).to_have_count(5)
    press(page, "Ignore a region")
    type_key(page.locator("#easel canvas"), "Space")
    press(page, "Apply")
    expect(page.get_by_role("img", name="Ignored region")).to_be_visible()
    mask = Detector.load(downloaded(page, "Model")).model.ignore.mask
    assert mask[112, 112]
    assert mask.mean() < 0.02


def test_zoom_goes_to_the_pointer_and_a_regions_number_lies_outside_it(page):
    frame = page.locator("#frame")
    region, number = (frame.locator(selector).first.bounding_box() for selector in (".box", ".box span"))
    assert number["y"] + number["height"] <= region["y"] or number["y"] >= region["y"] + region["height"]
    before = frame.bounding_box()
    x, y = round(before["x"] + 0.2 * before["width"]), round(before["y"] + 0.7 * before["height"])
    page.mouse.move(x, y)
    page.mouse.wheel(0, -400)
    expect(page.locator("#zoom-fit")).not_to_have_text("100%")
    after = frame.bounding_box()
    under_pointer = (x - after["x"]) / after["width"], (y - after["y"]) / after["height"]
    assert under_pointer == pytest.approx((0.2, 0.7), abs=0.01)


def test_focus_survives_teaching_and_new_results(page, photos):
    open_result(page, "crack.png")
    press(page, "This one is fine")
    expect(button(page, "Now a reference")).to_be_focused()
    settle(page)
    row = page.locator(".result", has_text="a.png")
    row.click()
    drop(page, "check", photos / "more/spot.png")
    expect(page.locator("#counts")).to_contain_text("of 5")
    expect(row).to_be_focused()


def test_a_long_name_keeps_its_end(page, photos):
    drop(page, "check", ("camera-" * 20 + "0042.png", (photos / "more/c.png").read_bytes()))
    name = page.locator(".result b", has_text="0042.png")
    whole, end = name.bounding_box(), name.locator("span").last.bounding_box()
    assert end["x"] + end["width"] <= whole["x"] + whole["width"] + 1 < 400


def test_the_theme_follows_the_system(serve, visit):
    expect_dark_theme(visit(serve()))


def test_a_long_list_draws_only_what_is_in_view_and_keys_reach_its_end(serve, visit):
    running = serve()
    running.client.post("/api/review", files=[("file", (f"{number}.png", b"cut")) for number in range(300)])
    page = visit(running)
    type_key(page.locator(".result[aria-current=true]"), "End")
    expect(page.locator(".result:focus b")).to_have_text("299.png")
    expect(page.locator(".result:focus")).to_be_in_viewport()
    assert page.locator(".result").count() < 50
