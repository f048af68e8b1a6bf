import json
import os

import numpy as np
import pytest
from helpers.command import oddspot, rows_in
from helpers.parts import saved
from PIL import Image

from oddspot import Outputs, UsageError
from oddspot.sources.video import with_frames


class Names:
    """A sink that keeps the results' names, and presses Ctrl-C after some."""

    def __init__(self, stop_after=None):
        self.names, self.stop_after = [], stop_after

    def write(self, result):
        self.names.append(result.path)
        if len(self.names) == self.stop_after:
            raise KeyboardInterrupt

    def close(self):
        pass


def test_each_frame_scores_as_its_picture_does_and_has_its_own_heatmap(line_detector, video, film, tmp_path):
    path, still = video(), saved(film[0], tmp_path / "z.png")
    outputs = Outputs(heatmaps=True, masks=True, jsonl=True)
    summary = line_detector.score([path, still], out := tmp_path / "out", outputs=outputs)
    rows, expected = rows_in(out), [line_detector.predict(frame) for frame in [*film, film[0]]]
    assert [row["path"] for row in rows] == [f"{path}#frame={number}" for number in range(12)] + [str(still)]
    assert [float(row["score"]) for row in rows] == pytest.approx([one.score for one in expected], abs=1e-4)
    assert summary.counts == {"normal": 11, "anomalous": 2}
    files = [json.loads(line)["files"] for line in (out / "results.jsonl").read_text().splitlines()]
    assert [one["heatmaps"] for one in files[:12]] == sorted({one["heatmaps"] for one in files[:12]})
    heatmaps = [np.asarray(Image.open(out / one["heatmaps"])) for one in files]
    assert np.array_equal(heatmaps[0], heatmaps[12]) and not np.array_equal(heatmaps[0], heatmaps[1])
    assert (out / "report.html").read_text().count("data:image/jpeg") >= 13


def test_a_stopped_video_resumes_at_the_next_frame(line_detector, video, film, tmp_path):
    path, out = video(), tmp_path / "out"
    assert line_detector.score(path, out, sinks=[Names(stop_after=6)]).stopped
    summary = line_detector.score(path, out, resume=True, sinks=[second := Names()])
    names = [f"{path}#frame={number}" for number in range(12)]
    assert (second.names, [row["path"] for row in rows_in(out)]) == (names[6:], names)
    assert summary.counts["anomalous"] == 2
    report = (out / "report.html").read_text()
    assert all(f"#frame={number}" in report for number in range(12))

    line_detector.score(video(frames=film[:3]), out, resume=True, sinks=[third := Names()])
    assert third.names == [row["path"] for row in rows_in(out)] == names[:3]


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v"), ("a.mkv", "FFV1")])
def test_a_whole_video_has_no_error_and_a_cut_one_has(video, film, name, codec):
    path = video(name, codec, film * 3)
    path = path.rename(path.with_name(os.fsdecode(b"%03d \xff: line")))
    assert [frame.error for frame in with_frames([path])] == [None] * 36
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *_, last = with_frames([path])
    assert last.name == str(path) and "cut off" in last.error


def test_a_damaged_video_gets_one_error_row_however_often_it_is_resumed(line_model, video, tmp_path):
    path = video()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for _ in range(2):
        assert oddspot("score", line_model, path, "--out", tmp_path / "out", "--resume").status == 1
        *frames, last = rows_in(tmp_path / "out")
        assert [row["path"] for row in frames] == [f"{path}#frame={number}" for number in range(len(frames))]
        assert frames and (last["path"], last["verdict"]) == (str(path), "error")


def test_a_frame_step(line_detector, line_model, video, film, tmp_path):
    path = video()
    names = [f"{path}#frame={number}" for number in (0, 5, 10)]
    assert [result.path for result in line_detector.predict_many([film[0], path], frame_step=5)] == [None, *names]
    assert len(list(line_detector.predict_many(str(path)))) == 12
    words = ("score", line_model, path, "--out", tmp_path / "out", "--resume", "--frame-step")
    assert oddspot(*words, 5).status == 0 and [row["path"] for row in rows_in(tmp_path / "out")] == names
    assert "another choice of --frame-step" in oddspot(*words, 2).err
    with pytest.raises(UsageError, match="frame step"):
        line_detector.predict_many(path, frame_step=0)
