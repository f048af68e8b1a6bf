"""Reading scans on the review page."""

import io

import nibabel
import numpy as np
import pytest
from helpers.page import downloaded, drag, drop, open_result, press, type_key
from helpers.scans import nifti_of, phantom, write_series
from PIL import Image
from playwright.sync_api import expect


def lesions(slices, *at):
    volume = phantom(5, slices)
    volume[at, 30:60, 25:50] = 900
    return volume


@pytest.fixture
def series(tmp_path):
    return write_series(lesions(5, 1, 3), tmp_path / "series")


@pytest.fixture
def page(serve, visit, head, series):
    page = visit(serve(head))
    drop(page, "check", *series.iterdir())
    expect(page.locator("#frame .picture")).to_be_visible()
    return page


def test_flagged_slices_are_marked_and_each_names_its_file(page, head, series):
    result = head.predict(series)
    expect(page.locator("#open-facts")).to_contain_text("2 of 5 slices flagged")
    expect(page.locator("#threshold-value")).to_have_text(f"{result.threshold:.3f}")
    expect(page.locator("#axis")).to_contain_text("Score of the worst slice")
    assert page.locator("#slice-marks i").evaluate_all("marks => marks.map((mark) => mark.style.left)") == [
        "25%",
        "75%",
    ]
    type_key(page.get_by_label("Slice", exact=True), "Home")
    for index in (1, 3, 1):
        press(page, "Next flagged")
        file = result.slices[index].path.rpartition("/")[2]
        expect(page.locator("#slice-facts")).to_contain_text(f"Slice {index} · {file}")


def test_findings_have_sizes_and_lead_to_their_slices(page, head, series):
    result = head.predict(series)
    assert result.p_value < 0.05
    expect(page.locator("#findings li")).to_have_count(len(result.findings))
    expect(page.locator("#findings li").nth(1)).to_contain_text(f"{result.findings[1].volume_ml:.3g} ml")
    press(page, "Finding 2")
    expect(page.locator("#slice-facts")).to_contain_text(f"Slice {result.findings[1].peak_slice} ")
    type_key(page.locator("#threshold"), "End")
    expect(page.locator("#findings li")).to_have_count(0)


def test_a_volume_that_lacks_a_slice_is_never_shown_as_normal(page, tmp_path):
    drop(page, "check", *write_series(lesions(5, 1), tmp_path / "gap", depths=[0, 5, 10, 20, 25]).iterdir())
    expect(page.locator("#counts")).to_have_text("2 of 2 anomalous")
    type_key(page.locator("#threshold"), "End")
    expect(page.locator("#counts")).to_have_text("0 of 1 anomalous, 1 not scored")


def test_window_and_level_work_on_the_scans_own_values(page):
    def brain_shade(window, change):
        with page.expect_response(lambda response: f"window={window}" in response.url) as answer:
            change()
        return np.asarray(Image.open(io.BytesIO(page.request.get(answer.value.url).body())))[70, 50]

    # The brain is at 35 HU, and the bone window runs from -500 to 1300.
    assert brain_shade("400%2C1800", lambda: page.get_by_label("Window").select_option("Bone")) == pytest.approx(
        76, abs=3
    )
    expect(page.get_by_label("Width")).to_have_value("1800")
    type_key(page.get_by_label("Level"), "Control+a")
    assert brain_shade("35%2C1800", lambda: page.keyboard.type("35")) == pytest.approx(128, abs=3)
    drag(page, page.locator("#pane"), (0.5, 0.5), (0.3, 0.5), button="right")
    assert float(page.get_by_label("Width").input_value()) < 1800


def test_a_volume_has_true_proportions_and_its_map_and_mask_overlay_it(page, head, tmp_path):
    scan = nifti_of(lesions(3, 1))
    nibabel.save(nibabel.Nifti1Image(scan.dataobj, scan.affine @ np.diag([1, 0.5, 1, 1])), path := tmp_path / "x.nii")
    drop(page, "check", path)
    open_result(page, "x.nii")
    box = page.locator("#frame").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(2, abs=0.02)
    expect(page.locator("#slice-facts")).to_contain_text("Slice 1 · score")
    expect(page.locator("#axis")).to_contain_text("multiple of its own threshold")
    expected = head.predict(path)
    for name, values in (("Download the map", expected.map), ("Download the mask", expected.mask)):
        image = nibabel.load(downloaded(page, name).rename(tmp_path / "got.nii.gz"))
        np.testing.assert_allclose(image.affine, nibabel.load(path).affine)
        np.testing.assert_array_equal(np.asarray(image.dataobj).T, values)
