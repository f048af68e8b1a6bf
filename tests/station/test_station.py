import base64
import copy
import hashlib
import shutil
import time
from contextlib import closing

import pytest
from helpers.line import RtspCamera, encoded, running, until

from oddspot import Detector, UsageError
from oddspot.station import History, HistoryError, Mqtt, Recording, Station, WatchedFolder, Webhook, source_at
from oddspot.station.serials import SerialPattern


def test_each_part_is_scored_recorded_and_signalled(line_detector, line_model, inbox, broker, hook, good, dark):
    files = {"cam1_SN7_a.png": good, "cam1_SN8_a.png": dark, "cut.png": good[:300]}
    receivers = [Mqtt(broker.url), Webhook(hook.url)]
    # In the watched folder, under a name that says nothing.
    with History(inbox / "history") as history:
        folder = WatchedFolder(inbox, patience=0.3)
        with running(Station(line_model, folder, history, receivers=receivers, serial_pattern=r"SN(\d+)")):
            until(lambda: broker.status.get("alive"))
            for name, content in files.items():
                (inbox / name).write_bytes(content)
            until(lambda: history.last_id() == 3)
        records = sorted(history.records(), key=lambda record: record.path)
    assert [(one.serial, one.verdict) for one in records] == [("7", "normal"), ("8", "anomalous"), (None, "error")]
    assert [one.sha256 for one in records] == [hashlib.sha256(content).hexdigest() for content in files.values()]
    assert records[0].score == line_detector.predict(inbox / "cam1_SN7_a.png").score
    assert (records[1].reason, records[1].has_picture) == ("too dark", True)
    assert {(one.model, one.fingerprint) for one in records} == {("flange", line_detector.fingerprint)}
    until(lambda: broker.status["state"] == "stopped")
    assert broker.on("line1") == hook.taken and [message["id"] for message in hook.taken] == [1, 2, 3]
    assert (broker.status["alive"], broker.status["parts"]) == (False, {"normal": 1, "anomalous": 1, "error": 1})
    assert all((inbox / name).read_bytes() == content for name, content in files.items())


def test_a_receiver_that_hangs_holds_up_no_part(line_model, inbox, history, hook, good):
    hook.may_answer.clear()
    with running(station := Station(line_model, inbox, history, receivers=[Webhook(hook.url)])):
        for number in range(5):
            (inbox / f"{number}.png").write_bytes(good)
        until(lambda: list(station.status.unsent.values()) == [5])
        hook.may_answer.set()
    assert [message["id"] for message in hook.taken] == [1, 2, 3, 4, 5]


def test_a_full_disk_stops_the_station_and_nothing_unrecorded_is_signalled(line_model, inbox, history, broker, dark):
    for number in range(40):
        (inbox / f"{number}.png").write_bytes(dark)
    # SQLite then reports what it does on a full disk.
    history._database.read(f"PRAGMA max_page_count = {history._database.read('PRAGMA page_count')[0][0] + 6}")
    station = Station(line_model, WatchedFolder(inbox, once=True), history, receivers=[Mqtt(broker.url)])
    with pytest.raises(HistoryError, match="the disk is full"):
        station.run()
    until(lambda: broker.status.get("state") == "stopped")
    assert "the disk is full" in broker.status["faults"][0]
    assert 0 < history.last_id() < 40 and broker.ids == {record.id for record in history.records()}
    history._database.read("PRAGMA max_page_count = 100000")
    Station(line_model, WatchedFolder(inbox, once=True), history).run()
    assert sorted(int(record.serial) for record in history.records()) == list(range(40))


def test_a_changed_model_is_taken_up_and_a_damaged_one_is_not(line_model, inbox, history, good, tmp_path):
    model = shutil.copyfile(line_model, tmp_path / "part.oddspot")
    strict = copy.copy(old := Detector.load(model)).set_threshold(1e-6)
    whole = line_model.read_bytes()

    def next_part():
        (inbox / f"{(number := history.last_id())}.png").write_bytes(good)
        return until(lambda: history.following(number, 1))[0]

    with running(station := Station(model, inbox, history)):
        assert next_part().verdict == "normal"
        strict.save(model)
        assert (record := next_part()).verdict == "anomalous" and record.fingerprint == strict.fingerprint
        model.write_bytes(whole[:5000])
        assert next_part().fingerprint == strict.fingerprint
        assert "cut off" in until(lambda: station.status.faults)[0] and station.status.state == "fault"
        model.write_bytes(whole)
        assert next_part().fingerprint == old.fingerprint
    kinds = [event.kind for event in reversed(history.events())]
    assert kinds == ["start", "model", "fault", "model", "recovery", "stop"]


def test_a_failure_in_scoring_is_an_error_record(line_model, inbox, history, good, monkeypatch):
    station = Station(line_model, WatchedFolder(inbox, once=True, patience=0.1), history)
    monkeypatch.setattr(Detector, "predict", lambda *_: 1 / 0)
    (inbox / "a.png").write_bytes(good)
    assert station.run().parts == {"normal": 0, "anomalous": 0, "error": 1}


def test_a_history_takes_one_station_at_a_time(line_model, inbox, history):
    with running(Station(line_model, inbox, history)), pytest.raises(UsageError, match="another run"):
        Station(line_model, inbox, history).run()


def test_a_video_drops_nothing_and_carries_on_after_a_restart(line_model, video, film, history):
    path = video()
    first = Station(
        line_model, Recording(path, frame_step=2), history, on_record=lambda one: one.id < 2 or first.stop()
    )
    assert sum(first.run().parts.values()) == 2
    assert Station(line_model, source_at(path, frame_step=2), history).run().dropped == 0
    records = list(history.records())
    assert [record.path for record in records] == [f"{path}#frame={number}" for number in range(0, 12, 2)]
    assert [record.verdict == "anomalous" for record in records] == [number == 4 for number in range(0, 12, 2)]
    assert records[1].sha256 == hashlib.sha256(encoded(film[2], "PPM")).hexdigest()


def test_a_camera_drops_what_the_model_has_no_time_for_and_is_found_again(
    line_model, film, history, monkeypatch, capfd
):
    monkeypatch.setattr("oddspot.sources.camera.SECONDS_BETWEEN_TRIES", 0.05)
    monkeypatch.setenv("ODDSPOT_CAMERA_PASSWORD", "s3cret/@")
    with closing(RtspCamera(film[0], base64.b64encode(b"me:s3cret/@").decode())) as camera:
        address = f"rtsp://me@127.0.0.1:{camera.port}/live?key=s3cret"
        with running(station := Station(line_model, address, history, on_record=lambda _: time.sleep(0.05))):
            until(lambda: station.status.dropped > 5 and history.last_id() > 2)
            camera.is_on = False
            assert "is lost" in until(lambda: station.status.faults)[0]
            before, camera.is_on = history.last_id(), True
            until(lambda: station.status.state == "running" and history.last_id() > before + 1)
    records = list(history.records())
    numbers = [int(record.path.removeprefix(f"rtsp://127.0.0.1:{camera.port}#frame=")) for record in records]
    assert len(numbers) + station.status.dropped >= numbers[-1] + 1 > len(numbers)
    assert {record.verdict for record in records} == {"normal"}
    assert [event.kind for event in history.events()].count("drops") == 1
    assert "s3cret" not in f"{capfd.readouterr()}{records}{history.events()}"


@pytest.mark.parametrize(
    ("pattern", "serial"),
    [(None, "c1_SN42.v2"), (r"SN\d+", "SN42"), (r"SN(\d+)", "42"), (r"(c\d)_(?P<serial>\w+)", "SN42"), ("X", None)],
)
def test_serials(pattern, serial):
    assert SerialPattern(pattern).serial_of("c1_SN42.v2.png") == serial


def test_a_wrong_source_is_refused_by_name(tmp_path, good):
    (tmp_path / "a.png").write_bytes(good)
    for place, options, message in (
        (tmp_path / "missing", {}, "no such folder or video"),
        (tmp_path / "a.png", {}, "not a video"),
        (tmp_path, {"frame_step": 2}, "not for a folder"),
        ("0", {"once": True}, "are for a folder"),
    ):
        with pytest.raises(UsageError, match=message):
            source_at(place, **options)
