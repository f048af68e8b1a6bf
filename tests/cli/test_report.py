from dataclasses import replace

import pytest
from helpers.parts import part
from playwright.sync_api import expect

from oddspot import Result
from oddspot.sinks.report.pictures import HOTTEST, heat_levels
from oddspot.sinks.report.report import MOST_PICTURED, Report

HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>.png"


@pytest.fixture
def opened(browser, tmp_path):
    with browser.new_context(offline=True) as context:

        def open_report(report):
            report.save(tmp_path / "report.html")
            (page := context.new_page()).goto((tmp_path / "report.html").as_uri())
            return page

        yield open_report


def test_the_worst_comes_first_with_its_reference_crop_and_names_stay_text(fitted, opened):
    report = Report(fitted)
    report.write(replace(fitted.predict(part(4)), path="good.png"))
    report.write(Result("broken.png", error="the file is empty"))
    report.write(replace(fitted.predict(part(7, "stain")), path=HOSTILE))
    page = opened(report)
    expect(page.locator(".name")).to_have_text([HOSTILE, "good.png", "broken.png"])
    expect(page.get_by_alt_text("Reference, region 1")).to_be_visible()
    expect(page.locator("#bars")).to_contain_text(f"threshold {fitted.threshold:.3f}")
    assert page.title() != "run"
    page.get_by_role("button", name="Error 1").click()
    expect(page.locator("article")).to_contain_text("the file is empty")


def test_ten_thousand_rows_are_shown_a_page_at_a_time_and_can_be_searched(fitted, opened):
    report, result = Report(fitted), fitted.predict(part(4))
    for number in range(10_000):
        report.write(replace(result, path=f"{number:05}.png", score=result.score - number * 1e-6))
    page = opened(report)
    expect(page.locator("article")).to_have_count(48)
    assert page.evaluate("rows.filter((row) => row.frames).length") == MOST_PICTURED
    page.get_by_label("Find a file").fill("09999")
    expect(page.locator(".name")).to_have_text(["09999.png"])


def test_a_good_image_looks_cool_and_a_defect_hot(fitted):
    good, bad = (heat_levels(fitted.predict(pixels), (80, 80)) for pixels in (part(4), part(7, "stain")))
    assert good.max() < 255 / HOTTEST < bad.max()
