"""The review page in headless Chromium, against a real `oddspot serve`."""

import re

import nibabel
import pytest
from helpers.command import start
from helpers.scans import nifti_of, phantom, write_series
from playwright.sync_api import expect

from oddspot import Detector

expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser, fitted):
    server = start("serve", "--port", 0)
    address, faults = re.search(r"http://\S+", server.stdout.readline())[0], []
    try:
        with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request))
            page.goto(address)
            yield page
    finally:
        server.terminate()
    assert (faults, server.communicate()[1]) == ([], "")


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path()


def test_the_whole_job(page, parts):
    counts = page.locator("#counts")
    expect(page.locator("#welcome")).to_contain_text("Show it what good looks like")
    page.set_input_files("#files-good", sorted((parts / "good").iterdir()))
    expect(page.locator("#references img")).to_have_count(4)
    page.set_input_files("#files-check", sorted((parts / "check").iterdir()))
    page.set_input_files("#files-check", {"name": "<b>x.png", "mimeType": "image/png", "buffer": b"no picture"})
    expect(counts).to_have_text("2 of 4 anomalous, 1 not scored")
    expect(page.locator(".result .verdict")).to_have_text(["anomalous"] * 2 + ["normal"] * 2 + ["error"])
    expect(page.locator(".result b").last).to_have_text("<b>x.png")
    expect(page.get_by_alt_text("Reference, region 1")).to_be_visible()
    press(page, "Zoom in")
    expect(page.locator("#zoom-fit")).to_have_text("150%")

    page.locator("#threshold").press("End")
    expect(counts).to_contain_text("0 of 4 anomalous")
    expect(page.locator("#pairs")).to_contain_text("Nothing here is above the threshold")
    assert ",anomalous," not in downloaded(page, "CSV").read_text()
    press(page, "Reset")

    press(page, "This one is fine")
    expect(page.locator("#references img")).to_have_count(5)
    expect(counts).to_contain_text("1 of 4 anomalous")
    press(page, "Undo accepting")
    expect(counts).to_contain_text("2 of 4 anomalous")

    press(page, "Ignore a region")
    page.locator("#easel canvas").press("Space")
    press(page, "Apply")
    expect(page.locator("#paint")).to_have_text("Edit ignored")
    expect(counts).to_contain_text("2 of 4 anomalous")
    mask = Detector.load(downloaded(page, "Model")).model.ignore.mask
    assert mask[280, 280]
    assert mask.mean() < 0.02
    assert "crack.png" in downloaded(page, "Report").read_text()


def test_a_saved_model_scans_and_an_error(page, model_path, parts, tmp_path):
    page.set_input_files("#files-model", parts / "check/a.png")
    expect(page.get_by_role("alert")).to_contain_text("not an oddspot model")
    page.set_input_files("#files-model", model_path)
    expect(page.locator("#references img")).to_have_count(4)
    nibabel.save(nifti_of(phantom(slices=3)), tmp_path / "head.nii.gz")
    series = write_series(phantom(slices=3), tmp_path / "series")
    page.set_input_files("#files-check", [tmp_path / "head.nii.gz", *series.iterdir()])
    expect(page.locator("#counts")).to_have_text("2 of 2 anomalous")
    for key, number in (("End", 2), ("ArrowLeft", 1)):
        page.locator("#slice").press(key)
        expect(page.locator("#slicing output")).to_contain_text(f"{number} of 0")
