import json
import shutil

import numpy as np
import pytest
from helpers.command import oddspot, rows_in
from helpers.parts import part, saved
from PIL import Image

from oddspot import Detector


def test_fit_add_and_score(parts, fitted, tmp_path):
    model = tmp_path / "m.oddspot"
    ran = oddspot("fit", parts / "good/0.png", parts / "good/1.png", "-o", model)
    assert ran.status == 0
    assert "needs 37 more" in ran.out
    assert "sees defects from about 21 px" in ran.out
    assert oddspot("add", model, parts / "good/2.png", parts / "good/3.png").status == 0
    assert oddspot("score", model, parts / "check", "--out", tmp_path).status == 0
    rows = rows_in(tmp_path)
    assert [row["verdict"] for row in rows] == ["normal", "normal", "anomalous", "anomalous"]
    assert float(rows[2]["score"]) == pytest.approx(fitted.predict(part(6, "crack")).score, rel=1e-4)
    assert float(rows[2]["threshold"]) == pytest.approx(fitted.threshold, rel=1e-4)
    assert float(rows[2]["p_value"]) == 1 / 5

    oddspot("score", model, parts / "check", "--out", tmp_path, "--threshold", 9, "--no-report")
    assert {row["verdict"] for row in rows_in(tmp_path)} == {"normal"}
    assert not (tmp_path / "report.html").exists()


def test_an_unreadable_image_costs_its_own_row(model_path, tmp_path):
    saved(part(4), tmp_path / "in/b.png")
    (tmp_path / "in/a.png").touch()
    ran = oddspot("score", model_path, tmp_path / "in", "--out", tmp_path / "out")
    assert ran.status == 1
    assert [(row["verdict"], row["error"]) for row in rows_in(tmp_path / "out")] == [
        ("error", "the file is empty"),
        ("normal", ""),
    ]


def test_an_unreadable_reference_is_named_and_the_old_model_stays(model_path, tmp_path):
    (bad := tmp_path / "bad.png").write_text("no picture")
    shutil.copy(model_path, model := tmp_path / "m.oddspot")
    for words in (("add", model, bad), ("fit", bad, "-o", model)):
        ran = oddspot(*words)
        assert ran.status == 1
        assert "bad.png" in ran.err
        assert model.read_bytes() == model_path.read_bytes()


WRONG_CALLS = {
    "fit gone -o m.oddspot": "no such file or folder",
    "fit empty -o m.oddspot": "no images",
    "fit a.png -o a.png": "not overwritten",
    "fit a.png -o a.png/m.oddspot": "cannot write",
    "fit a.png -o m.oddspot --preset quick": "preset",
    "fit a.png -o m.oddspot --set nothing=1": "no setting 'nothing'",
    "fit a.png -o m.oddspot --settings a.png": "not TOML",
    "fit a.png -o m.oddspot --settings remp-ad-table-4": "several variants",
    "fit a.png -o m.oddspot --ignore gone.png": "gone.png",
    "fit a.png -o m.oddspot --backbone empty": "not a backbone",
    "score a.png a.png --out out": "not an oddspot model",
    "score MODEL a.png --out a.png": "cannot write",
    "score MODEL a.png --out out --threshold 0": "above 0",
    "evaluate empty --out out": "no labelled set",
    "evaluate empty --out out --shots few": "--shots",
    "serve --host 0.0.0.0": "ODDSPOT_TOKEN",
}


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_a_wrong_call_gets_one_line_and_status_2(call, model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = saved(part(0), tmp_path / "a.png").read_bytes()
    (tmp_path / "empty").mkdir()
    ran = oddspot(*(model_path if word == "MODEL" else word for word in call.split()))
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert WRONG_CALLS[call] in ran.err
    assert (tmp_path / "a.png").read_bytes() == before


def test_outputs_do_not_collide_and_are_not_read_back(model_path, tmp_path):
    saved(part(6, "crack"), tmp_path / "a/same.png")
    saved(part(4)[:500], tmp_path / "b/same.png")
    for _ in range(2):
        oddspot(
            "score",
            model_path,
            tmp_path,
            "--out",
            out := tmp_path / "out",
            "--jsonl",
            "--heatmaps",
            "--masks",
            "--maps",
        )
        bad, other = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    assert len(rows_in(out)) == 2
    assert np.count_nonzero(Image.open(out / bad["files"]["masks"])) == sum(one["area"] for one in bad["regions"]) > 0
    assert np.load(out / bad["files"]["maps"]).max() == pytest.approx(bad["regions"][0]["peak"])
    assert Image.open(out / other["files"]["heatmaps"]).size == (560, 500)


def test_a_name_is_never_a_formula(model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oddspot("score", model_path, saved(part(4), tmp_path / "=1+1.png").name, "--out", "out")
    assert rows_in(tmp_path / "out")[0]["path"] == "./=1+1.png"


def test_settings_come_from_files_and_then_the_command_line(parts, tmp_path):
    text = 'preset = "fast"\r\nfalse_alarms = 0.2\r\n[options]\r\ncells = 100\r\n'
    (tmp_path / "line.toml").write_bytes(text.encode("utf-8-sig"))
    oddspot(
        "fit", parts / "good/0.png", "-o", tmp_path / "m", "--settings", tmp_path / "line.toml", "--false-alarms", 0.1
    )
    settings = Detector.load(tmp_path / "m").settings
    assert (settings.preset, settings.false_alarms, settings.options["cells"]) == ("fast", 0.1, 100)


def test_the_demo_finds_what_it_planted(tmp_path):
    ran = oddspot("demo", "--out", tmp_path)
    assert "synthetic" in ran.out
    assert str(tmp_path / "report.html") in ran.out
    assert all((row["verdict"] == "normal") == ("good-" in row["path"]) for row in rows_in(tmp_path))
