"""The review page loses no work, and says nothing that is not so."""

import re

import httpx
import pytest
from helpers.page import button, drop, open_result, press, settle, type_key
from playwright.sync_api import expect

from oddspot import Detector


@pytest.fixture
def path(flange, tmp_path):
    flange.save(tmp_path / "a.oddspot")
    return tmp_path / "a.oddspot"


@pytest.fixture
def running(serve, path):
    return serve(Detector.load(path), path=path)


@pytest.fixture
def page(running, visit, photos):
    page = visit(running)
    drop(page, "check", photos / "check/a.png", photos / "check/crack.png")
    expect(page.locator("#frame .picture")).to_have_attribute("alt", "crack.png")
    return page


def test_a_kept_threshold_outlives_teaching_and_is_saved(page, path):
    type_key(page.locator("#threshold"), "End")
    press(page, "Keep in model")
    settle(page)
    kept = page.locator("#threshold-value").text_content()
    open_result(page, "a.png")
    press(page, "This one is fine")
    expect(page.locator("#strip-references img")).to_have_count(5)
    expect(page.locator("#threshold-value")).to_have_text(kept)
    press(page, "Save model")
    expect(page.locator("#notice")).to_contain_text("Saved to a.oddspot")
    assert f"{Detector.load(path).threshold:.3f}" == kept


def test_an_opened_model_is_never_saved_over_the_first(page, running, path, quick, photos, tmp_path):
    before = path.read_bytes()
    drop(page, "model", photos / "check/a.png")
    expect(page.locator("#notice")).to_contain_text("not an oddspot model")
    quick().fit(photos / "good/0.png").save(tmp_path / "b.oddspot")
    drop(page, "model", tmp_path / "b.oddspot")
    expect(page.locator("#strip-references img")).to_have_count(1)
    expect(page.locator("#save")).to_be_hidden()
    assert running.client.post("/api/model/save").status_code == 409
    assert path.read_bytes() == before
    press(page, "Undo opening a model")
    expect(page.locator("#save")).to_be_visible()


def test_unsaved_changes_show_and_a_changed_file_is_not_overwritten(page, path, photos):
    asks_before_closing = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert not page.evaluate(asks_before_closing)
    press(page, "This one is fine")
    expect(page.locator("#unsaved")).to_have_text("Unsaved changes")
    expect(page).to_have_title("• oddspot review")
    assert page.evaluate(asks_before_closing)
    with Detector.editing(path) as other:
        other.add([photos / "check/b.png", photos / "more/c.png"])
    press(page, "Save model")
    expect(page.locator("#notice")).to_contain_text("has changed since it was opened")
    press(page, "Open the file again")
    expect(page.locator("#strip-references img")).to_have_count(6)
    expect(page.locator("#unsaved")).to_be_hidden()


def test_a_double_click_undoes_one_step_and_redo_takes_it_again(page, running):
    for threshold in (2, 3):
        running.client.put("/api/threshold", json={"threshold": threshold})
    page.reload()
    expect(page.locator("#threshold-value")).to_have_text("3.000")
    page.locator("#undo").dblclick()
    settle(page)
    # A slow hand's second click comes when the first has been dealt with.
    page.locator("#undo").dispatch_event("click", {"detail": 2})
    settle(page)
    expect(page.locator("#threshold-value")).to_have_text("2.000")
    press(page, "Redo setting the threshold")
    expect(page.locator("#threshold-value")).to_have_text("3.000")


def test_now_a_reference_is_said_only_when_it_is_so(page, photos):
    page.route("**/accept*", lambda route: route.fulfill(status=507, json={"detail": "the disk is full"}), times=1)
    press(page, "This one is fine")
    expect(page.locator("#notice")).to_contain_text("The disk is full")
    drop(page, "check", photos / "good/0.png")
    open_result(page, "0.png")
    press(page, "This one is fine")
    expect(page.locator("#notice")).to_contain_text("holds 0.png already")
    settle(page)
    expect(page.locator("main")).not_to_contain_text("now a reference", ignore_case=True)

    open_result(page, "crack.png")
    press(page, "This one is fine")
    expect(page.locator(".result", has_text="crack.png")).to_contain_text("now a reference")
    press(page, "Undo accepting crack.png")
    expect(button(page, "This one is fine")).to_be_visible()


def test_old_results_are_not_shown_as_current_after_a_restart(page, running, serve, quick):
    running.stop()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("main")).to_have_attribute("inert", "")
    serve(quick(), port=httpx.URL(running.address).port)
    expect(page.locator("#notice")).to_contain_text("The server was restarted")
    expect(page.locator(".result, #strip-references img, #frame img")).to_have_count(0)


def test_a_failed_request_leaves_no_picture_under_another_name(page):
    page.route(pictures := re.compile(r"/review/\w+/picture"), lambda route: route.abort())
    page.locator(".result", has_text="a.png").click()
    expect(page.locator("#pane-message")).to_contain_text("could not be shown")
    expect(page.locator("#open-name")).to_have_text("a.png")
    expect(page.locator("#viewer img")).to_have_count(0)
    page.unroute(pictures)
    expect(page.locator("#frame .picture")).to_have_attribute("alt", "a.png")


def test_the_open_picture_stays_while_worse_results_arrive(running, visit, photos):
    page = visit(running)
    drop(page, "check", photos / "check/a.png")
    expect(page.locator("#open-name")).to_have_text("a.png")
    drop(page, "check", photos / "check/stain.png")
    expect(page.locator(".result .verdict")).to_have_text(["anomalous", "normal"])
    expect(page.locator("#open-name")).to_have_text("a.png")


def test_an_unreadable_file_or_a_duplicate_costs_only_itself(page, photos):
    drop(page, "good", photos / "more/c.png", ("cut.png", b"no picture"), photos / "good/0.png")
    expect(page.locator("#notice")).to_contain_text("Added 1 good image. Skipped 1 duplicate. Not added: cut.png: not")
    expect(page.locator("#strip-references img")).to_have_count(5)
    drop(page, "check", photos / "check/a.png", photos / "check/b.png")
    expect(page.locator("#notice")).to_contain_text("Added 1 image. Skipped 1 duplicate.")
    expect(page.locator(".result")).to_have_count(3)
