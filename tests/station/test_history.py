import csv
import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest
from helpers.parts import good_parts, part, saved, small
from PIL import Image

from oddspot import Result, UsageError
from oddspot.result import Evidence
from oddspot.sinks.history import Filter, History, HistoryError
from oddspot.sinks.table import COLUMNS, rows_of

START = datetime.fromisoformat("2027-01-04T06:00+05:30")
GOOD, BROKEN = Result("good.png", 0.5, 1.0, 0.8), Result("cut.png", error="the file is empty")


def reject(seed=0):
    grid = np.zeros((8, 8), np.float32)
    grid[2, 5] = 2
    picture = np.random.default_rng(seed).integers(0, 256, (64, 64, 3), np.uint8)
    evidence = Evidence((64, 64), grid, picture, [], map_floor=0.0, map_ratio=1.0, patch_width=8)
    return Result("bad.png", 2.0, 1.0, 0.2, cause="a stain", evidence=evidence)


@pytest.fixture
def shift(history):
    """A part every 20 minutes for three hours."""
    for index, result in enumerate([GOOD, GOOD, reject(), GOOD, BROKEN, GOOD, GOOD, GOOD, GOOD]):
        history.record(result, serial=f"A{index}", model="ab"[index % 2], time=START + index * timedelta(minutes=20))
    return history


def test_a_record_holds_the_whole_result(history):
    result = reject()
    record = history.record(result, serial="A1", sha256="ab" * 32, model="flange", fingerprint="0123abcd")
    with History(history.path, create=False) as again:
        assert again.get(record.id) == record
    said = json.loads(json.dumps(record.to_dict()))
    assert said.items() >= json.loads(json.dumps(result.to_dict())).items() and said["regions"]
    assert said.items() >= {"station": "press", "serial": "A1", "model": "flange", "fingerprint": "0123abcd"}.items()
    assert record.time.utcoffset() is not None and record.version
    assert history.last(5, Filter(since=record.time)) == [record]


def test_zones_and_the_defects_type_are_kept(history, quick, tmp_path):
    zones = np.zeros((112, 112), np.uint8)
    zones[:, :50], zones[:, 62:] = 255, 255
    stained = saved(small(part(7, "stain")), tmp_path / "bad/stain/1.png")
    result = quick(zones=zones).fit(list(map(small, good_parts())), bad=tmp_path / "bad").predict(stained)
    details = history.record(result).details
    assert details["defect_type"] == "stain" and len(details["zones"]) == 2
    history.write_csv(tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert row["defect_type"] == "stain" and row["anomalous_zones"]


def test_threads_and_connections_lose_nothing(history):
    with History(history.path) as other, ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: (history, other)[n % 2].record(GOOD, serial=str(n)), range(60)))
    assert [record.serial for record in made] == list(map(str, range(60)))
    assert list(history.records()) == sorted(made, key=lambda record: record.id)


@pytest.mark.parametrize(
    ("where", "serials"),
    [
        (Filter(), "012345678"),
        (Filter(since="2027-01-04T01:10Z"), "2345678"),
        (Filter(since=START + timedelta(minutes=21), until="2027-01-04T07:40+05:30"), "234"),
        (Filter(since="2027-01-04T01:10Z", verdict="normal", model="a"), "68"),
        (Filter(verdict="error"), "4"),
        (Filter(serial="A3"), "3"),
        (Filter(serial="A%"), ""),
        (Filter(serial="' OR 1 --"), ""),
        (Filter(serial=""), ""),
        (Filter(until="2020-01-01"), ""),
    ],
)
def test_filters(shift, where, serials, monkeypatch):
    monkeypatch.setattr("oddspot.sinks.history.history.PAGE", 2)
    assert "".join(record.serial[1] for record in shift.records(where)) == serials
    assert "".join(record.serial[1] for record in shift.last(3, where)) == serials[::-1][:3]
    assert [point["id"] - 1 for point in shift.trend(5, where)] == list(map(int, serials[-5:]))
    assert sum(hour.parts for hour in shift.yield_by_hour(where)) == len(serials)


def test_a_span_counts_back_from_now(history):
    for hours in (9, 7):
        history.record(GOOD, serial=str(hours), time=datetime.now() - timedelta(hours=hours))
    assert [record.serial for record in history.records(Filter(since="8h"))] == ["7"]
    with pytest.raises(UsageError, match="not a time"):
        Filter(since="last week")


def test_yield_follows_the_stations_clock_and_an_error_is_no_pass(shift):
    hours = shift.yield_by_hour()
    assert [hour.start.isoformat() for hour in hours] == [f"2027-01-04T0{hour}:00:00+05:30" for hour in (6, 7, 8)]
    assert [hour.yield_ for hour in hours] == [2 / 3, 2 / 3, 1]


def test_overruling_keeps_all_that_was_said_before(shift):
    shift.overrule(3, "anomalous")
    record = shift.overrule(3, "normal", who="night shift", why="only oil")
    assert (record.verdict, record.final_verdict) == ("anomalous", "normal")
    assert [(one.verdict, one.why) for one in record.overrulings] == [("anomalous", None), ("normal", "only oil")]
    assert shift.yield_by_hour()[0].yield_ == 1
    for id, verdict in ((99, "normal"), (10**30, "normal"), (3, "error")):
        with pytest.raises(UsageError):
            shift.overrule(id, verdict)


def test_the_oldest_pictures_make_room(tmp_path):
    with History(tmp_path / "h", picture_megabytes=0.03) as history:
        assert not history.record(GOOD).has_picture
        ids = [history.record(reject(seed)).id for seed in range(12)]
        kept = [record.id for record in history.records() if record.has_picture]
        assert 1 < len(kept) < 12 and kept == ids[-len(kept) :]
        assert sum(len(history.picture(id, heatmap=hot)) for id in kept for hot in (False, True)) <= 30_000
        assert Image.open(io.BytesIO(history.picture(ids[-1]))).size == (64, 64)
        assert history.picture(ids[0]) is None


def test_csv_has_the_tables_columns_and_keeps_text_as_text(history, tmp_path):
    result = Result("=1+1\udcff.png", 0.5, 1.0, 0.8)
    history.overrule(history.record(result, serial='=cmd,"x"\n\udcff', model="@a").id, "anomalous", why="-2")
    assert history.write_csv(tmp_path / "out.csv") == 1
    with (tmp_path / "out.csv").open(newline="") as stream:
        [row] = csv.DictReader(stream)
    assert list(row.items())[: len(COLUMNS)] == [(name, next(rows_of(result))[name]) for name in COLUMNS]
    assert (row["serial"], row["model"], row["overruled_why"]) == ('\'=cmd,"x"\n\\udcff', "'@a", "'-2")
    with pytest.raises(UsageError, match="history itself"):
        history.write_csv(history.path)


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 99", "newer oddspot"), ("PRAGMA application_id = 0", "not an oddspot"), (None, "not an")],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(tmp_path, change, message):
    History(path := tmp_path / "h").close()
    if change:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(change)
    else:
        path.write_text("notes\n" * 100)
    before = path.read_bytes()
    with pytest.raises(HistoryError, match=message):
        History(path)
    assert path.read_bytes() == before
