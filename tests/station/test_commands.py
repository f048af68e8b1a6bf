import csv
import json
import resource
import shutil
import signal
from pathlib import Path

import pytest
from helpers.command import oddspot, start
from helpers.line import until

from oddspot.sinks.table import COLUMNS
from oddspot.station import Filter, History

VERSION_1 = Path(__file__).with_name("history-1.sqlite")


def test_after_kills_every_file_is_recorded_once_and_signalled(line_model, inbox, history, broker, hook, good, dark):
    for number in range(100):
        (inbox / f"{number}.png").write_bytes(good if number % 3 else dark)
    words = ("watch", line_model, inbox, "--history", history.path, "--mqtt", broker.url, "--webhook", hook.url)
    for kill in range(2):
        goal, process = history.last_id() + 3, start(*words)
        try:
            until(lambda goal=goal: history.last_id() >= goal and broker.status.get("alive"), 200)
        finally:
            process.kill()
            process.communicate()
        until(lambda: broker.status == {"alive": False, "state": "lost"})
        (inbox / f"{100 + kill}.png").write_bytes(good)
    assert history.last_id() < 100
    assert oddspot(*words, "--once").status == 0
    assert sorted(int(record.serial) for record in history.records()) == list(range(102))
    until(lambda: broker.ids == {message["id"] for message in hook.taken} == set(range(1, 103)))


def test_a_write_that_the_system_refuses_stops_the_command(line_model, inbox, history, dark):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit a running process")
    process = start("watch", line_model, inbox, "--history", history.path, "--verbose")
    try:
        until(history.events, 200)
        # Its files can then grow no further, as on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
        for number in range(30):
            (inbox / f"{number}.png").write_bytes(dark)
        out, err = process.communicate(timeout=100)
    finally:
        process.kill()
    assert process.returncode == 2 and "the disk is full" in err.splitlines()[-1] and "Traceback" not in err
    assert len(out.splitlines()) == history.last_id() < 30


def test_a_termination_signal_stops_it_in_good_order(line_model, inbox, history, hook, good, monkeypatch):
    hook.status = 500
    (inbox / "a.png").write_bytes(good)
    monkeypatch.setattr("oddspot.cli.watch.say", lambda _: signal.raise_signal(signal.SIGTERM))
    url = hook.url.replace("//", "//me:s3cret@")
    ran = oddspot("watch", line_model, inbox, "--history", history.path, "--webhook", url, "--verbose")
    assert ran.status == 0 and "stopped after 1 part" in ran.err and "will get 1 record" in ran.err
    assert not any(b"s3cret" in path.read_bytes() for path in inbox.parent.glob("line*")) and "s3cret" not in ran.err


@pytest.fixture
def old(tmp_path):
    """Four drawn parts as schema version 1 holds them. Never make this file again."""
    return shutil.copyfile(VERSION_1, tmp_path / "old.sqlite")


def test_a_version_1_history_opens_whole_and_takes_new_records(old, line_detector, film):
    with History(old) as history:
        records = list(history.records())
        assert [(one.serial, one.verdict, one.final_verdict) for one in records] == [
            ("SN1", "normal", "normal"),
            ("SN2", "anomalous", "normal"),
            ("SN3", "error", "error"),
            ("SN4", "anomalous", "anomalous"),
        ]
        assert records[1].time.isoformat() == "2027-01-04T06:40:00+01:00" and records[1].details["regions"]
        assert (records[1].overrulings[0].why, records[1].station, records[1].model) == ("only oil", "press", "flange")
        assert history.picture(2).startswith(b"\xff\xd8") and history.events()[0].kind == "start"
        assert history.bookmarks("receivers").get("mqtt broker 1883 line1") == "3"
        assert history.record(line_detector.predict(film[4])).id == 5
        assert len(history.last(9, Filter(verdict="anomalous"))) == 2


def test_the_history_command(old, tmp_path):
    shown = oddspot("history", old).out
    assert "overruled as normal" in shown and "4 parts: 1 anomalous, 2 normal, 1 could not be scored" in shown
    assert "2027-01-04T06:00+01:00 2 0 0 100.00%" in " ".join(shown.split())
    assert "SN4" not in (one := oddspot("history", old, "--serial", "SN3").out) and "SN3" in one
    assert oddspot("history", old, "--serial", "SN").out == "No records.\n"
    assert "start" in oddspot("history", old, "--events").out

    assert oddspot("history", old, "--overrule", 1, "anomalous", "--who", "QA").status == 0
    said = json.loads(oddspot("history", old, "--verdict", "anomalous", "--json").out)
    assert [record["serial"] for record in said["records"]] == ["SN1", "SN4"]
    oddspot("history", old, "--since", "2027-01-04T06:00Z", "--csv", out := tmp_path / "out.csv")
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["serial"] for row in rows] == ["SN3", "SN4"] and list(rows[0])[: len(COLUMNS)] == COLUMNS
    assert oddspot("history", old, "--picture", 4, tmp_path / "4.jpg").status == 0 and (tmp_path / "4.jpg").exists()

    for words in ([tmp_path / "missing"], [out], [old, "--verdict", "bad"], [old, "--picture", 1, tmp_path / "1.jpg"]):
        assert (ran := oddspot("history", *words)).status == 2 and ran.err.count("\n") == 1
    assert not (tmp_path / "missing").exists()
