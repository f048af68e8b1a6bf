"""Who may call, how much is taken on, and how the server stops."""

import re
import signal
import socket
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from helpers.command import oddspot, start

from oddspot import Detector
from oddspot.server.limits import Limits
from oddspot.sinks.history import History

TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def good(photos):
    return (photos / "check/a.png").read_bytes()


@contextmanager
def stalled_uploads(address, count):
    """Each has sent the start of its body, as a camera does whose cable is then pulled."""
    with ExitStack() as stack:
        uploads = [socket.create_connection(("127.0.0.1", httpx.URL(address).port), 30) for _ in range(count)]
        for upload in map(stack.enter_context, uploads):
            upload.sendall(b"POST /api/score HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 5000\r\n\r\nstart")
        yield uploads


def test_another_site_can_neither_read_nor_change(serve, good):
    client = serve().client
    for headers in (
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("/api/model", headers=headers).status_code == 403
        assert client.post("/api/references", content=good, headers=headers).status_code == 403


def test_a_token_is_needed_once_one_is_set(serve):
    client = serve(token=TOKEN).client
    assert client.get("/api/model").status_code == 401
    assert client.get("/api/model", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/api/model", headers={"Authorization": f"Bearer {TOKEN}", "Host": "line-pc"}).status_code == 200
    assert client.get(f"/?token={TOKEN}", follow_redirects=True).status_code == 200
    assert client.get("/api/model").status_code == 200


def test_uploads_the_queue_and_the_review_are_bounded(serve, good):
    small = serve(limits=Limits(upload_bytes=1000)).client
    assert small.post("/api/score", content=good).status_code == 413
    assert small.post("/api/score", content=iter([good])).status_code == 413
    for limits in (Limits(queue=0), Limits(all_uploads_bytes=1000)):
        assert serve(limits=limits).client.post("/api/score", content=good).status_code == 503
    client = serve(limits=Limits(review_inputs=1)).client
    assert [client.post("/api/review", content=content).status_code for content in (good, b"other")] == [202, 503]


def test_stalled_uploads_block_nobody_and_are_dropped(serve, good):
    running = serve(limits=Limits(silent_seconds=2))
    with stalled_uploads(running.address, 40) as uploads:
        assert running.client.post("/api/score", content=good).status_code == 200
        assert {upload.recv(12) for upload in uploads} == {b"HTTP/1.1 408"}


def test_the_command_makes_a_new_model_stops_on_sigterm_and_keeps_unsaved_work(photos, good, tmp_path):
    path, settings = tmp_path / "new.oddspot", ("--set", "cells=36", "--set", "int8=false")
    with start("serve", path, "--port", 0, "--history", tmp_path / "line.sqlite", *settings) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.post("/api/references", content=(photos / "good/0.png").read_bytes()).raise_for_status()
                client.post("/api/model/save").raise_for_status()
                client.post("/api/references", content=good).raise_for_status()
                with stalled_uploads(address, 32):
                    client.post("/api/score?serial=A1", content=good).raise_for_status()
                    server.terminate()
                    said = server.communicate(timeout=20)[1].splitlines()
        finally:
            server.kill()
    assert server.returncode == -signal.SIGTERM
    rescued = tmp_path / "new.unsaved.oddspot"
    assert said == [
        f"{path} does not exist yet. Save will make it.",
        f"The changes to new were not saved. The model with them is in {rescued}",
    ]
    assert [len(Detector.load(one).model.references) for one in (path, rescued)] == [1, 2]
    with History(tmp_path / "line.sqlite") as history:
        assert [(record.serial, record.model) for record in history.records()] == [("A1", "new")]


def test_the_command_refuses_what_it_cannot_honour(flange, tmp_path):
    flange.save(path := tmp_path / "m.oddspot")
    assert "has its own preset" in oddspot("serve", path, "--preset", "fast").err
    assert "no two may have the same" in oddspot("serve", path, tmp_path / "other/m.oddspot").err
