"""The default model under ONNX Runtime, against `predict`."""

import numpy as np
import onnxruntime
import pytest
from helpers.command import oddspot
from helpers.parts import good_parts, part, small
from PIL import Image

from oddspot import Detector


@pytest.fixture(scope="module")
def session(model_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "m.onnx"
    assert oddspot("export", model_path, "-o", path).status == 0
    return onnxruntime.InferenceSession(path)


def striped():
    pixels = np.array(Image.fromarray(part(4)).resize((2448, 2048)))
    pixels[:, ::3] //= 2
    return pixels


IMAGES = {
    "good": lambda: part(4),
    "crack": lambda: part(6, "crack"),
    "tall": lambda: part(7, "stain")[:, 100:400],
    "small": lambda: small(part(5), 97),
    "grey": lambda: part(5)[..., :1],
    "dark": lambda: part(4) // 4,
    "full size with fine stripes": striped,
}


@pytest.mark.parametrize("name", IMAGES)
def test_it_agrees_with_predict_within_one_percent(session, fitted, model_path, name):
    pixels = IMAGES[name]()
    score, is_anomalous, values = session.run(None, {"image": pixels})
    # In float32, as the tuned path's own rounding differs from one CPU to the next.
    result = Detector.load(model_path, device="torch-cpu").predict(pixels)
    assert score.item() == pytest.approx(result.score, rel=0.01)
    assert is_anomalous.item() == result.is_anomalous == fitted.predict(pixels).is_anomalous
    assert np.abs(values - result.map).mean() < 0.01 * result.map.max()


def test_the_ignore_mask_is_inside(tmp_path):
    mask, stamped = np.zeros((560, 560), bool), part(6, "crack")
    mask[:70, :200], stamped[:70, :200] = True, 255
    (detector := Detector(ignore=mask, device="torch-cpu").fit(good_parts(2))).export(tmp_path / "m.onnx")
    score, _, values = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"image": stamped})
    assert score.item() == pytest.approx(detector.predict(part(6, "crack")).score, rel=0.01)
    assert not values[mask].any()


def test_what_cannot_be_exported_is_refused_by_name(tiny, tmp_path):
    deep = [small(pixels).astype(np.uint16) for pixels in good_parts(2)]
    options = {"cells": 36, "int8": False}
    Detector(backbone=tiny("dinov2")[0], options=options, smallest_defect=8).fit(deep).save(tmp_path / "m.oddspot")
    ran = oddspot("export", tmp_path / "m.oddspot", "-o", tmp_path / "m.onnx")
    assert ran.status == 2
    assert "--smallest-defect" in ran.err
    assert "not 8-bit" in ran.err
    assert not (tmp_path / "m.onnx").exists()
