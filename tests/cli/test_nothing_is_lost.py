"""Resuming, and writing beside files that matter."""

import json
import os
import re
import shutil

import pytest
from helpers.command import oddspot, rows_in, start
from helpers.parts import part, saved

from oddspot import Detector
from oddspot.support.files import lock_for


def verdicts_in(out):
    """By file name, once the table, the lines and the report are seen to agree."""
    table = [(row["path"], row["verdict"]) for row in rows_in(out)]
    lines = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    report = json.loads(re.search(r'type="application/json">(.*?)</script>', (out / "report.html").read_text())[1])
    assert table == [(line["path"], line["verdict"]) for line in lines]
    assert sorted(table) == sorted((row["path"], row["verdict"]) for row in report["rows"])
    return [(os.path.basename(path), verdict) for path, verdict in table]  # noqa: PTH119


def test_resume_scores_again_what_was_replaced_or_failed_however_the_folder_is_spelled(
    model_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    replaced = saved(part(4), tmp_path / "in/a.bmp")
    (tmp_path / "in/b.png").touch()
    saved(part(7, "stain"), tmp_path / "in/c.png")
    saved(part(5), tmp_path / "in/d.png")
    words = ("--out", "out", "--jsonl", "--resume")
    assert oddspot("score", model_path, "in", *words).status == 1

    # As `cp -p` leaves it: the same size and the same time.
    before = replaced.stat()
    os.utime(saved(part(6, "crack"), replaced), ns=(before.st_atime_ns, before.st_mtime_ns))
    saved(part(5), tmp_path / "in/b.png")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    expected = [("a.bmp", "anomalous"), ("b.png", "normal"), ("c.png", "anomalous"), ("d.png", "normal")]
    for spelling in (tmp_path / "in", "link", "in/../in"):
        ran = oddspot("score", model_path, spelling, *words)
        assert (ran.status, verdicts_in(tmp_path / "out")) == (0, expected)
        assert "4 inputs: 2 anomalous" in ran.out

    oddspot("score", model_path, saved(part(4), tmp_path / "more/e.png"), *words)
    assert verdicts_in(tmp_path / "out") == [*expected, ("e.png", "normal")]


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("name", ["results.csv", "results.jsonl", "report.html"])
def test_a_file_that_oddspot_did_not_write_is_kept(model_path, parts, tmp_path, name, after_a_run):
    words = ("score", model_path, parts / "check/a.png", "--out", tmp_path)
    if after_a_run:
        oddspot(*words)
    (tmp_path / name).write_text("path,score\nmy own work\n")
    refused = oddspot(*words, "--jsonl")
    assert (refused.status, name in refused.err) == (2, True)
    assert oddspot(*words, "--no-report").status == (2 if name == "results.csv" else 0)
    assert (tmp_path / name).read_text() == "path,score\nmy own work\n"


def test_a_second_run_into_one_folder_is_refused_while_the_first_lasts(model_path, parts, tmp_path):
    with lock_for(tmp_path / "results.csv"):
        process = start("score", model_path, parts / "check/a.png", "--out", tmp_path)
        assert "another run is writing" in process.communicate()[1]


def test_two_adds_at_once_keep_both_references(model_path, parts, tmp_path):
    shutil.copy(model_path, model := tmp_path / "m.oddspot")
    processes = [start("add", model, parts / f"check/{name}") for name in ("a.png", "b.png")]
    assert [process.communicate()[1] or process.returncode for process in processes] == [0, 0]
    assert {"a.png", "b.png"} <= {one.name for one in Detector.load(model).model.references}


def test_fit_keeps_the_model_that_was_there_and_says_so(model_path, parts, tmp_path):
    shutil.copy(model_path, model := tmp_path / "m.oddspot")
    ran = oddspot("fit", parts / "good/0.png", "-o", model, "--set", "cells=36")
    assert f"kept as {model}.bak" in ran.out
    assert (tmp_path / "m.oddspot.bak").read_bytes() == model_path.read_bytes()
