"""No change and no file is lost."""

import pytest

from oddspot import Detector


@pytest.fixture
def path(flange, tmp_path):
    flange.save(tmp_path / "a.oddspot")
    return tmp_path / "a.oddspot"


@pytest.fixture
def changed(serve, path, photos):
    """A client of a server whose model has one more reference than its file."""
    client = serve(Detector.load(path), path=path).client
    assert client.post("/api/references", content=(photos / "check/a.png").read_bytes()).json()["unsaved"]
    return client


def references_in(path):
    return len(Detector.load(path).model.references)


def test_the_file_changes_only_on_save(changed, path):
    assert changed.get("/api/model/file").status_code == 200
    assert (references_in(path), changed.get("/api/model").json()["unsaved"]) == (4, True)
    assert not changed.post("/api/model/save").json()["unsaved"]
    assert references_in(path) == 5
    assert changed.post("/api/undo").json()["unsaved"]
    changed.post("/api/model/save").raise_for_status()
    assert references_in(path) == 4


def test_save_refuses_a_file_that_changed_on_disk(changed, path, photos):
    with Detector.editing(path) as other:
        other.add([photos / "check/b.png", photos / "more/c.png"])
    refused = changed.post("/api/model/save")
    assert refused.status_code == 409
    assert refused.json()["detail"].startswith("a.oddspot has changed since it was opened")
    assert references_in(path) == 6
    assert len(changed.post("/api/model/reload").json()["references"]) == 6


def test_save_backs_up_a_model_that_appeared_meanwhile(serve, quick, flange, photos, tmp_path):
    client = serve(quick(), path=tmp_path / "new.oddspot").client
    client.post("/api/references", content=(photos / "check/a.png").read_bytes())
    flange.save(tmp_path / "new.oddspot")
    assert references_in(tmp_path / client.post("/api/model/save").json()["backup"]) == 4


def test_an_undo_for_an_earlier_version_is_refused(changed):
    changed.put("/api/threshold", json={"threshold": 3}).raise_for_status()
    assert [changed.post("/api/undo?version=2").status_code for _ in range(2)] == [200, 409]
    assert changed.post("/api/redo").json()["threshold"] == 3
    assert changed.post("/api/redo").status_code == 409
