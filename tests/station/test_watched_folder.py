"""The folder alone, with a reader in place of the model."""

import hashlib
import os
import shutil
import sys
import time

import numpy as np
import pytest
from helpers.line import encoded, until

from oddspot import ImageError, UsageError
from oddspot.images.readers.dispatch import read
from oddspot.sources.watched import WatchedFolder

needs_events = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a file's closing")
both_ways = pytest.mark.parametrize("poll", [pytest.param(False, marks=needs_events), True], ids=["events", "poll"])
A, B = (np.random.default_rng(seed).integers(1, 256, (96, 96, 3), np.uint8) for seed in (1, 2))
PNG, OTHER = encoded(A), encoded(B)
EDGED = [encoded(np.concatenate([0 * one[:20], one[20:]]), "BMP") for one in (A, B)]


def sha(content):
    return hashlib.sha256(content).hexdigest()


class Line:
    """Does with a folder what a station does. `seen` has each part's name, digest and whether it decoded."""

    def __init__(self, folder, marks):
        self.folder, self.marks, self.seen = folder, marks, []
        folder.open(marks, [])

    def step(self):
        if arrival := self.folder.take(0.01):
            try:
                error = read(arrival.image).problem
            except ImageError as failure:
                error = str(failure)
            if self.folder.confirm(arrival, error):
                self.marks.update(dict([arrival.mark]))
                self.seen.append((arrival.file_name, arrival.sha256, error is None))
                self.folder.recorded(arrival, len(self.seen), "error" if error else "normal")

    def run_for(self, seconds=0.08):
        end = time.monotonic() + seconds
        until(lambda: self.step() or time.monotonic() > end)
        return self.seen

    def wait_for(self, count):
        until(lambda: self.step() or len(self.seen) >= count, 20)
        return self.run_for()


@pytest.fixture
def watch(inbox, history, monkeypatch):
    monkeypatch.setattr("oddspot.sources.watched.folder.POLL_SECONDS", 0.01)
    monkeypatch.setattr("oddspot.sources.watched.folder.SETTLE_SECONDS", 0.02)
    lines = []

    def start(**options):
        while lines:
            lines.pop().folder.close()
        lines.append(Line(WatchedFolder(inbox, **options), history.bookmarks("folder")))
        return lines[0]

    yield start
    for line in lines:
        line.folder.close()


@both_ways
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP"])
@pytest.mark.parametrize("habit", ["pauses", "preallocates and reopens"])
def test_a_file_is_taken_only_when_it_is_whole(watch, inbox, poll, kind, habit):
    line, content = watch(poll=poll), encoded(A, kind)
    half, path = len(content) // 2, inbox / f"a.{kind.lower()}"
    with path.open("wb", buffering=0) as stream:
        if habit != "pauses":
            stream.truncate(len(content))
        stream.write(content[:half])
        if habit == "pauses":
            assert line.run_for() == []
            stream.write(content[half:])
    if habit != "pauses":
        assert line.run_for() == []
        with path.open("r+b") as stream:
            stream.write(content)
    assert line.wait_for(1) == [(path.name, sha(content), True)]


@needs_events
def test_a_file_that_is_still_open_waits_though_it_decodes(watch, inbox):
    (path := inbox / "a.bmp").write_bytes(encoded(A, "BMP"))
    line, content = watch(), encoded(B, "BMP")
    line.wait_for(1)
    with path.open("r+b", buffering=0) as stream:
        stream.write(content[:9000])
        assert len(line.run_for()) == 1
        stream.write(content[9000:])
    assert line.wait_for(2)[1:] == [("a.bmp", sha(content), True)]


@needs_events
def test_a_closed_file_needs_no_poll_and_is_read_before_it_is_written_over(watch, inbox, monkeypatch):
    monkeypatch.setattr("oddspot.sources.watched.folder.SETTLE_SECONDS", 1000)
    line = watch()
    for count, content in enumerate((PNG, OTHER, PNG), start=1):
        (inbox / "a.png").write_bytes(content)
        until(lambda count=count: len(line.folder._closed) == count)
    assert [digest for _, digest, _ in line.wait_for(3)] == [sha(PNG), sha(OTHER), sha(PNG)]


@needs_events
def test_files_past_the_memory_budget_wait_on_the_disk(watch, inbox, monkeypatch):
    monkeypatch.setattr("oddspot.sources.watched.folder.MOST_BYTES_HELD", 1)
    line = watch()
    for number in range(30):
        (inbox / f"{number:02}.png").write_bytes(PNG)
    until(lambda: len(line.folder._waiting) >= 29)
    assert len(line.folder._closed) == 1
    (inbox / "29.png").write_bytes(OTHER)
    until(lambda: line.folder.dropped == 1)
    assert sorted(name for name, *_ in line.wait_for(30)) == [f"{number:02}.png" for number in range(30)]


@both_ways
@pytest.mark.parametrize("draft", ["a.png.part", ".a.png.x1", "a.tmp.png", "tmpk2j.png", "a.png.Xy12"])
def test_a_temporary_name_gets_no_record(watch, inbox, poll, draft):
    line = watch(poll=poll)
    (inbox / draft).write_bytes(PNG)
    assert line.run_for() == []
    (inbox / draft).rename(inbox / "a.png")
    assert line.wait_for(1) == [("a.png", sha(PNG), True)]


def test_a_name_that_only_looks_temporary_and_a_black_edge_are_late_but_not_lost(watch, inbox):
    line, black_edge = watch(patience=0.2), EDGED[0]
    (inbox / "temp-40.png").write_bytes(PNG)
    (inbox / "a.bmp").write_bytes(black_edge)
    assert {(name, is_read) for name, _, is_read in line.wait_for(2)} == {("temp-40.png", True), ("a.bmp", True)}
    line.folder._patience = 1000
    (inbox / "b.bmp").write_bytes(black_edge)
    assert line.wait_for(3)[2][0] == "b.bmp"


@both_ways
@pytest.mark.parametrize(("name", "contents"), [("temp.png", [PNG, OTHER]), ("a.bmp", EDGED)], ids=["name", "edge"])
def test_a_file_in_doubt_is_not_lost_when_its_name_is_used_again(watch, inbox, poll, name, contents):
    line = watch(poll=poll, patience=1000)
    (inbox / name).write_bytes(contents[0])
    until(lambda: line.step() or line.folder._doubts)
    (inbox / name).write_bytes(contents[1])
    assert line.wait_for(2) == [(name, sha(content), True) for content in contents]


@both_ways
def test_a_png_that_decodes_without_its_last_bytes_waits_for_them(watch, inbox, poll):
    line = watch(poll=poll)
    (inbox / "a.png").write_bytes(PNG[:-12])
    until(lambda: line.step() or line.folder._doubts or line.seen)
    with (inbox / "a.png").open("ab") as stream:
        stream.write(PNG[-12:])
    assert line.wait_for(1) == [("a.png", sha(PNG), True)]


@needs_events
def test_renaming_a_recorded_file_makes_no_second_part(watch, inbox):
    line = watch()
    (inbox / "new.png").write_bytes(PNG)
    line.wait_for(1)
    (inbox / "new.png").rename(inbox / "1.png")
    assert len(line.run_for()) == 1
    (inbox / "new.png").write_bytes(PNG)
    (inbox / "new.png").rename(inbox / "2.png")
    assert len(line.wait_for(2)) == 2
    assert watch().run_for() == []


@both_ways
def test_a_reused_name_is_a_new_part_each_time_even_with_the_same_pixels(watch, inbox, poll):
    line = watch(poll=poll)
    for count, content in enumerate((PNG, PNG, OTHER), start=1):
        (inbox / "latest.png").write_bytes(content)
        assert len(line.wait_for(count)) == count
    line = watch(poll=poll)
    assert line.run_for() == []
    (inbox / "latest.png").write_bytes(OTHER)
    assert line.wait_for(1) == [("latest.png", sha(OTHER), True)]


@needs_events
def test_a_copy_that_keeps_its_time_is_one_part_each_time(watch, inbox, tmp_path):
    (original := tmp_path / "original.png").write_bytes(PNG)
    os.utime(original, (1e9, 1e9))
    line = watch()
    for count in (1, 2):
        shutil.copyfile(original, inbox / "a.png")
        line.wait_for(count)
        shutil.copystat(original, inbox / "a.png")
        assert len(line.run_for()) == count


@both_ways
def test_a_change_of_permissions_is_no_new_part(watch, inbox, poll):
    (path := inbox / "a.png").write_bytes(PNG)
    line = watch(poll=poll)
    line.wait_for(1)
    path.chmod(0o444)
    assert len(line.run_for()) == 1


@both_ways
def test_what_never_becomes_readable_is_an_error_once(watch, inbox, poll):
    line = watch(poll=poll, patience=0.2)
    for name, content in {"cut.png": PNG[:500], "empty.jpg": b"", "notes.txt": b"x", "core": b"x"}.items():
        (inbox / name).write_bytes(content)
    assert sorted(line.wait_for(2)) == [("cut.png", sha(PNG[:500]), False), ("empty.jpg", sha(b""), False)]
    assert watch(poll=poll, patience=0.05).run_for() == []


@both_ways
@pytest.mark.parametrize("then", ["written over", "deleted"])
def test_a_broken_file_is_an_error_though_it_does_not_stay(watch, inbox, poll, then):
    line = watch(poll=poll, patience=1000)
    (inbox / "a.png").write_bytes(PNG[:500])
    until(lambda: line.step() or line.folder._doubts)
    (inbox / "a.png").unlink() if then == "deleted" else (inbox / "a.png").write_bytes(OTHER)
    expected = [("a.png", sha(PNG[:500]), False)] + [("a.png", sha(OTHER), True)] * (then != "deleted")
    assert line.wait_for(len(expected)) == expected


def test_a_backlog_comes_oldest_first_from_every_folder_below(watch, inbox):
    names = ["z.png", "day 1/a.png", os.fsdecode(b"\xff.png"), "IMG0001"]
    for age, name in enumerate([*names, ".hidden/a.png"]):
        (inbox / name).parent.mkdir(exist_ok=True)
        (inbox / name).write_bytes(PNG)
        os.utime(inbox / name, (1e9 + age, 1e9 + age))
    (inbox / "loop").symlink_to(inbox)
    os.mkfifo(inbox / "pipe.png")
    line = watch(once=True)
    until(lambda: line.step() or line.folder.is_finished)
    assert [name for name, *_ in line.seen] == [name.rpartition("/")[2] for name in names]
    line = watch(only="b*")
    (inbox / "day 2").mkdir()
    for name in ("a.png", "b.png"):
        (inbox / "day 2" / name).write_bytes(PNG)
    assert [name for name, *_ in line.wait_for(1)] == ["b.png"]


@both_ways
def test_a_lost_folder_is_a_fault_until_it_is_back(watch, inbox, poll):
    (inbox / "a.png").write_bytes(PNG)
    line = watch(poll=poll)
    line.wait_for(1)
    away = inbox.rename(inbox.with_name("away"))
    until(lambda: line.step() or line.folder.fault)
    (away / "b.png").write_bytes(PNG)
    away.rename(inbox)
    assert [name for name, *_ in line.wait_for(2)] == ["a.png", "b.png"]
    assert line.folder.fault is None


def test_files_are_moved_only_when_asked(watch, inbox, tmp_path):
    line = watch(move_to=tmp_path / "done")
    for count, content in enumerate((PNG, OTHER), start=1):
        (inbox / "a.png").write_bytes(content)
        line.wait_for(count)
    assert [path.read_bytes() for path in sorted(tmp_path.glob("done/normal/*-a.png"))] == [PNG, OTHER]
    assert not any(inbox.iterdir())
    with pytest.raises(UsageError, match="lies in the watched folder"):
        WatchedFolder(inbox, move_to=inbox / "done")
