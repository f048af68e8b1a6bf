import signal
import time

import psutil
import pytest
from helpers.command import oddspot, rows_in, start
from helpers.parts import part, saved, small

from oddspot import Detector

COUNT = 120


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    pixels = small(part(4), 200)
    for number in range(COUNT - 1):
        saved(pixels[number % 10 :, number // 10 :], root / f"{number:03}.png")
    (root / "050-bad.png").write_text("no picture")
    return root


@pytest.fixture(scope="module")
def local_rows(model_path, archive, tmp_path_factory):
    oddspot("score", model_path, archive, "--out", out := tmp_path_factory.mktemp("local"), "--no-report")
    return rows_in(out)


def wait_for_rows(process, out, count=3):
    while not ((out / "results.csv").exists() and len(rows_in(out)) >= count):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def assert_same(rows, expected):
    assert [(row["path"], row["error"]) for row in rows] == [(row["path"], row["error"]) for row in expected]
    assert [float(row["score"] or 0) for row in rows] == pytest.approx(
        [float(row["score"] or 0) for row in expected], rel=1e-3
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_rows_and_resumes(model_path, archive, local_rows, tmp_path, stop):
    words = ("score", model_path, archive, "--out", tmp_path, "--jsonl")
    wait_for_rows(process := start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)), tmp_path)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert 3 <= len(rows_in(tmp_path)) < COUNT
    with (tmp_path / "results.csv").open("a") as table:
        table.write("half a row,0.1")
    assert oddspot(*words, "--resume").status == 1
    assert_same(rows_in(tmp_path), local_rows)
    assert len((tmp_path / "results.jsonl").read_text().splitlines()) == COUNT


def test_resume_refuses_another_models_results(model_path, parts, tmp_path):
    oddspot("score", model_path, parts / "check/a.png", "--out", tmp_path)
    Detector.load(model_path).add(part(9)).save(tmp_path / "other.oddspot")
    ran = oddspot("score", tmp_path / "other.oddspot", parts / "check", "--out", tmp_path, "--resume")
    assert (ran.status, len(rows_in(tmp_path))) == (2, 1)
    assert "another model" in ran.err


def test_ray_gives_the_local_rows_though_a_worker_is_killed(model_path, archive, local_rows, tmp_path):
    wait_for_rows(process := start("score", model_path, archive, "--out", tmp_path, "--ray", "local"), tmp_path)
    children = psutil.Process(process.pid).children(recursive=True)
    workers = [child for child in children if "MapWorker" in " ".join(child.cmdline())]
    assert all(worker.environ()["RAY_USAGE_STATS_ENABLED"] == "0" for worker in workers)
    workers[0].kill()
    assert len(rows_in(tmp_path)) < COUNT
    _, complaints = process.communicate()
    assert process.returncode == 1, complaints
    assert_same(rows_in(tmp_path), local_rows)


def test_together_sees_the_whole_batch_under_ray(model_path, archive, tmp_path):
    words = ("score", model_path, *sorted(archive.iterdir())[:24], "--together", "--no-report", "--out")
    process = start(*words, tmp_path / "ray", "--ray", "local")
    oddspot(*words, tmp_path / "here")
    _, complaints = process.communicate()
    assert process.returncode == 0, complaints
    assert_same(rows_in(tmp_path / "ray"), rows_in(tmp_path / "here"))
