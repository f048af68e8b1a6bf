"""The calls that a line controller makes."""

import base64
import copy
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.parts import part
from helpers.scans import phantom, write_series
from PIL import Image

from oddspot import Detector
from oddspot.server.session import ModelSession
from oddspot.sinks.report.pictures import png


@pytest.fixture(scope="module")
def stain(photos):
    return (photos / "check/stain.png").read_bytes()


def files(*paths):
    return [("file", (path.name, path.read_bytes())) for path in paths]


def test_a_body_and_a_form_get_the_librarys_score(serve, flange, stain):
    client, expected = serve().client, flange.predict(stain)
    body = client.post("/api/score", content=stain).json()
    form = client.post("/api/score?heatmap=true", files={"file": ("../../x.png", stain)}).json()
    assert body["score"] == form["score"] == expected.score
    assert (body["verdict"], body["regions"][0]["box"]) == ("anomalous", list(expected.regions[0].box))
    assert (body["reason"], body["p_value"], body["version"]) == (expected.reason, expected.p_value, 0)
    assert body["heatmap"] is body["record"] is None
    assert Image.open(io.BytesIO(base64.b64decode(form["heatmap"]))).size == (224, 224)
    assert client.post("/api/score?threshold=99", content=stain).json()["verdict"] == "normal"


def test_a_dicom_series_is_one_volume_as_files_or_in_an_archive(serve, head, tmp_path):
    client, paths = serve(head).client, list(write_series(phantom(slices=3), tmp_path).iterdir())
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for path in paths:
            zipped.write(path, f"study/{path.name}")
    loose = client.post("/api/score", files=files(*paths)).json()
    packed = client.post("/api/score", files={"file": ("study.zip", archive.getvalue())}).json()
    assert (loose["kind"], len(loose["slices"]), loose["score"]) == ("volume", 3, packed["score"])
    assert packed["path"].startswith("study.zip")


def test_health_description_and_metrics(serve, flange, photos, stain):
    client = serve().client
    for content in (stain, (photos / "check/a.png").read_bytes(), b"no picture"):
        last = client.post("/api/score", content=content)
    assert last.status_code == 422
    assert "not an image" in last.json()["detail"]
    assert "oddspot_recent_anomalous_share 0.5" in client.get("/metrics").text
    assert client.get("/health").json()["ready"]
    model = client.get("/api/model").json()
    assert (len(model["references"]), model["pose"]) == (4, flange.info().pose)
    assert "/api/score" in client.get("/openapi.json").json()["paths"]


def test_without_a_model_only_references_are_taken(serve, quick, photos, stain):
    client = serve(quick()).client
    assert [client.post(path, content=stain).status_code for path in ("/api/score", "/api/bad")] == [409, 409]
    assert not client.get("/health").json()["ready"]
    assert len(client.post("/api/references", files=files(*(photos / "good").iterdir())).json()["added"]) == 4
    assert client.post("/api/score", content=stain).json()["verdict"] == "anomalous"


def test_no_answer_mixes_two_models(serve, flange, stain):
    client = serve().client
    scores = [one.predict(stain).score for one in (flange, copy.copy(flange).add(stain))]
    with ThreadPoolExecutor(4) as pool:
        adding = pool.submit(client.post, "/api/references", content=stain)
        answers = list(pool.map(lambda _: client.post("/api/score", content=stain).json(), range(30)))
    assert adding.result().json()["version"] == 1
    assert all(answer["score"] == pytest.approx(scores[answer["version"]], rel=1e-3) for answer in answers)


def test_references_are_added_all_or_none_and_a_duplicate_changes_nothing(serve, photos):
    client, new, held = serve().client, photos / "more/c.png", photos / "good/0.png"
    refused = client.post("/api/references", files=[*files(new), ("file", ("cut.png", b"no picture"))])
    assert (refused.status_code, "nothing was added" in refused.text, "cut.png" in refused.text) == (422, True, True)
    same = client.post("/api/references", files=files(held)).json()
    assert (same["added"], same["duplicates"], same["version"], same["unsaved"]) == ([], 1, 0, False)


def test_bad_examples_are_added_with_types_and_masks_and_removed(serve, flange, photos, stain):
    client, mask = serve().client, png(flange.predict(stain).mask * np.uint8(255))
    form = [("file", ("s.png", stain)), ("mask", ("m.png", mask))]
    assert client.post("/api/bad", files=[*form, *files(photos / "check/crack.png")]).status_code == 400
    assert client.post("/api/bad?defect_type=stain", files=form).json()["added"] == ["stain/s.png"]
    by_folder = {"file": ("rejects/crack/1.png", (photos / "check/crack.png").read_bytes())}
    bad = client.post("/api/bad", files=by_folder).json()["bad"]
    assert [(one["defect_type"], one["has_mask"]) for one in bad] == [("stain", True), ("crack", False)]
    assert client.post("/api/score", content=stain).json()["defect_type"] == "stain"

    # A name is never taken for a path on the server, as `Detector.remove` would take it.
    for name in ("unknown.png", str(photos / "good/0.png")):
        assert client.delete("/api/examples", params={"name": name}).status_code == 404
        assert client.get("/api/examples/picture", params={"name": name}).status_code == 404
    model = client.delete("/api/examples", params={"name": [one["name"] for one in bad]}).json()
    assert (model["bad"], model["threshold"]) == ([], flange.threshold)


def test_zones_get_their_own_verdicts(serve, stain):
    client, mask = serve().client, np.zeros((100, 100), np.uint8)
    mask[10:90, 10:48] = mask[10:90, 52:90] = 255
    assert client.put("/api/masks/zones", content=png(mask)).json()["zones"] == 2
    zones = client.post("/api/score", content=stain).json()["zones"]
    assert [zone["name"] for zone in zones] == ["1", "2"]
    assert "anomalous" in [zone["verdict"] for zone in zones]


def test_one_of_several_models_must_be_named(serve, flange, quick, stain):
    client = serve(models={"flange": ModelSession(flange), "new": ModelSession(quick())}).client
    assert client.get("/api/server").json()["models"] == ["flange", "new"]
    statuses = [
        client.post(f"/api/score{query}", content=stain).status_code for query in ("", "?model=x", "?model=new")
    ]
    assert statuses == [400, 404, 409]
    assert client.post("/api/score?model=flange", content=stain).json()["model"] == "flange"
    assert 'oddspot_recent_anomalous_share{model="flange"} 1.0' in client.get("/metrics").text
    assert not client.get("/health").json()["ready"]


def test_an_uploaded_model_cannot_name_a_folder_on_the_server(serve, tiny, tmp_path):
    Detector(backbone=tiny("dinov2")[0], device="torch-cpu").fit(part(0)).save(tmp_path / "m.oddspot")
    assert serve().client.put("/api/model/file", content=(tmp_path / "m.oddspot").read_bytes()).status_code == 400
