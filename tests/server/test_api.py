import base64
import copy
import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from helpers.parts import part
from helpers.scans import phantom, write_series
from PIL import Image

from oddspot import Detector
from oddspot.server.app import create_app
from oddspot.server.guard import Limits

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def serve(fitted):
    with ExitStack() as stack:
        yield lambda detector=fitted, **more: stack.enter_context(
            TestClient(create_app(detector, **more), "http://127.0.0.1")
        )


@pytest.fixture(scope="module")
def crack(parts):
    return (parts / "check/crack.png").read_bytes()


def test_a_body_and_a_form_get_the_librarys_score(serve, fitted, crack):
    client, expected = serve(), fitted.predict(part(6, "crack"))
    body = client.post("/api/score", content=crack).json()
    form = client.post("/api/score?heatmap=true", files={"file": ("../../x.png", crack)}).json()
    assert body["score"] == form["score"] == expected.score
    assert (body["verdict"], body["regions"][0]["box"]) == ("anomalous", list(expected.regions[0].box))
    assert body["heatmap"] is None
    assert Image.open(io.BytesIO(base64.b64decode(form["heatmap"]))).size == (560, 560)


def test_a_dicom_series_is_one_volume(serve, tmp_path):
    files = [("file", (path.name, path.read_bytes())) for path in write_series(phantom(slices=3), tmp_path).iterdir()]
    answer = serve().post("/api/score", files=files).json()
    assert (answer["kind"], len(answer["slices"])) == ("volume", 3)


def test_health_description_and_metrics(serve, parts, crack):
    client = serve()
    for content in (crack, (parts / "check/a.png").read_bytes(), b"no picture"):
        last = client.post("/api/score", content=content)
    assert last.status_code == 422
    assert "not an image" in last.json()["detail"]
    assert "oddspot_recent_anomalous_share 0.5" in client.get("/metrics").text
    assert client.get("/health").json()["ready"]
    assert len(client.get("/api/model").json()["references"]) == 4
    assert "/api/score" in client.get("/openapi.json").json()["paths"]
    assert serve(Detector()).post("/api/score", content=crack).status_code == 409


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_site_can_neither_read_nor_change(serve, crack, headers):
    client = serve()
    assert client.get("/api/model", headers=headers).status_code == 403
    assert client.post("/api/references", content=crack, headers=headers).status_code == 403


def test_a_token_is_needed_once_one_is_set(serve):
    client = serve(token=TOKEN)
    assert client.get("/api/model").status_code == 401
    assert client.get("/api/model", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/api/model", headers={"Authorization": f"Bearer {TOKEN}", "Host": "line-pc"}).status_code == 200
    assert client.get(f"/?token={TOKEN}").status_code == 200
    assert client.get("/api/model").status_code == 200


def test_uploads_the_queue_and_the_review_are_bounded(serve, crack):
    small = serve(limits=Limits(upload_bytes=1000))
    assert small.post("/api/score", content=crack).status_code == 413
    assert small.post("/api/score", content=iter([crack])).status_code == 413
    assert serve(limits=Limits(uploads_at_once=0)).post("/api/score", content=crack).status_code == 503
    client = serve(limits=Limits(review_inputs=1))
    assert [client.post("/api/review", content=crack).status_code for _ in range(2)] == [202, 503]


def test_no_answer_mixes_two_models(serve, fitted, crack):
    client = serve()
    scores = [one.predict(part(6, "crack")).score for one in (fitted, copy.copy(fitted).add(part(6, "crack")))]
    with ThreadPoolExecutor(4) as pool:
        adding = pool.submit(client.post, "/api/references", content=crack)
        answers = list(pool.map(lambda _: client.post("/api/score", content=crack).json(), range(30)))
    assert adding.result().json()["version"] == 1
    assert all(answer["score"] == pytest.approx(scores[answer["version"]], rel=1e-3) for answer in answers)


def test_the_file_changes_only_on_save(serve, model_path, crack, tmp_path):
    shutil.copy(model_path, path := tmp_path / "m.oddspot")
    client = serve(path=path)
    assert client.post("/api/references", files=[("file", crack), ("file", b"no picture")]).status_code == 422
    assert client.post("/api/references", content=crack).json()["unsaved"]
    assert path.read_bytes() == model_path.read_bytes()
    assert not client.post("/api/model/save").json()["unsaved"]
    assert len(Detector.load(path).model.references) == 5


def test_an_uploaded_model_cannot_name_a_folder_on_the_server(serve, tiny, tmp_path):
    Detector(backbone=tiny("dinov2")[0], device="torch-cpu").fit(part(0)).save(tmp_path / "m.oddspot")
    assert serve().put("/api/model/file", content=(tmp_path / "m.oddspot").read_bytes()).status_code == 400
