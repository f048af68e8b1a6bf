"""The record of the API's calls, and the line's page."""

import hashlib
import sqlite3

import pytest
from playwright.sync_api import expect

from oddspot.server.session import ModelSession
from oddspot.sinks.history import History


@pytest.fixture
def history(tmp_path):
    with History(tmp_path / "line.sqlite") as opened:
        yield opened


def post(running, photo, **query):
    return running.client.post("/api/score", params=query, content=photo.read_bytes())


def test_every_call_is_recorded_with_its_serial(serve, history, flange, photos):
    running, photo = serve(history=history), photos / "check/stain.png"
    answer = post(running, photo, serial="A-1").json()
    assert running.client.post("/api/score", data={"serial": "A-2"}, files={"file": b"no picture"}).status_code == 422
    first, second = history.records()
    assert (first.id, first.serial, first.score, first.verdict) == (
        answer["record"],
        "A-1",
        answer["score"],
        "anomalous",
    )
    assert (first.sha256, first.fingerprint) == (hashlib.sha256(photo.read_bytes()).hexdigest(), flange.fingerprint)
    assert (second.serial, second.verdict) == ("A-2", "error")
    assert [one["id"] for one in running.client.get("/api/history?serial=A-1").json()] == [first.id]
    assert running.client.post("/api/history/99/overrule", json={"verdict": "normal"}).status_code == 404
    assert serve().client.get("/api/history").status_code == 404


def test_a_part_that_cannot_be_recorded_gets_no_verdict(serve, history, photos):
    running = serve(history=history)
    with sqlite3.connect(history.path) as other:
        other.execute("CREATE TRIGGER no_room BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    other.close()
    refused = post(running, photos / "check/a.png")
    assert (refused.status_code, list(refused.json())) == (507, ["detail"])
    assert 'oddspot_verdicts_total{verdict="error"} 1.0' in running.client.get("/metrics").text


def test_the_lines_page_is_live_and_overrules(serve, visit, history, flange, photos):
    running = serve(history=history, models={"left": ModelSession(flange), "right": ModelSession(flange)})
    page = visit(running)
    page.get_by_role("link", name="The line").click()
    expect(page.locator("#yield")).to_have_text("No parts in 24 hours")
    for name, serial, model in (("a", "A-1", "left"), ("stain", "<b>A-2", "left"), ("b", "B-1", "right")):
        post(running, photos / f"check/{name}.png", serial=serial, model=model)
    expect(page.locator("#parts .short")).to_have_text(["<b>A-2", "A-1"])
    expect(page.locator("#yield")).to_have_text("Yield 50.0% of 2 parts in 24 hours")
    expect(page.locator("#trend i")).to_have_count(2)

    page.get_by_role("button", name="Overrule <b>A-2").click()
    expect(page.get_by_alt_text("Under its heatmap")).to_be_visible()
    page.get_by_label("Why").fill("only oil")
    page.get_by_role("button", name="It is good").click()
    expect(page.locator("#parts li").first).to_contain_text("overruled: the model said anomalous")
    expect(page.locator("#yield")).to_contain_text("100.0%")
    assert [(one.verdict, one.why) for one in history.get(2).overrulings] == [("normal", "only oil")]

    page.get_by_label("Model").select_option("All models")
    expect(page.locator("#parts li")).to_have_count(3)
    page.get_by_label("Find a serial").fill("B-1")
    expect(page.locator("#parts .short")).to_have_text(["B-1"])
    running.stop()
    expect(page.locator("#offline")).to_contain_text("not current")
