import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers.parts import part
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from oddspot import Detector, ModelFileError, WeightsError
from oddspot.model import file as model_file


@pytest.fixture(scope="module")
def new(tiny):
    folder = tiny("dinov2")[0]
    return lambda **more: Detector(backbone=folder, options={"cells": 36, "int8": False}, **more)


@pytest.fixture(scope="module")
def content(new, tmp_path_factory):
    new().fit(part(0)).save(path := tmp_path_factory.mktemp("file") / "m.oddspot")
    return path.read_bytes()


@settings(max_examples=15)
@given(
    st.integers(20, 90), st.integers(20, 90), st.sampled_from(["u1", "u2", "f4"]), st.booleans(), st.text(max_size=20)
)
def test_any_model_comes_back_whole(new, tmp_path_factory, height, width, kind, ignores, name):
    pictures = np.random.default_rng(0).integers(0, 255, (3, height, width)).astype(kind)
    mask = np.tri(height, width, dtype=bool) if ignores else None
    detector = new(ignore=mask, object=name).fit(list(pictures[:2]))
    detector.save(path := tmp_path_factory.getbasetemp() / "any.oddspot")
    loaded = Detector.load(path)
    assert model_file.fingerprint(loaded.model) == model_file.fingerprint(detector.model)
    assert np.array_equal(loaded.predict(pictures[2]).map, detector.predict(pictures[2]).map)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 10**5))
def test_any_truncation_is_a_clean_error(content, tmp_path_factory, share, scale):
    (path := tmp_path_factory.getbasetemp() / "cut.oddspot").write_bytes(content[: int(share * len(content)) // scale])
    with pytest.raises(ModelFileError, match="cut off"):
        Detector.load(path)


def test_a_damaged_foreign_or_newer_file_is_named(content, tmp_path):
    (path := tmp_path / "m.oddspot").write_bytes(content)
    with safe_open(path, "np") as stored:
        save_file(load_file(path), tmp_path / "newer", stored.metadata() | {"version": "999"})
    save_file({"a": np.zeros(1)}, tmp_path / "foreign")
    (tmp_path / "pickle").write_bytes(pickle.dumps([1, 2, 3]))
    (tmp_path / "flipped").write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    causes = {"newer": "newer oddspot", "foreign": "not an oddspot", "pickle": "not an oddspot", "flipped": "damaged"}
    for name, cause in causes.items():
        with pytest.raises(ModelFileError, match=cause):
            Detector.load(tmp_path / name)


def test_the_header_records_the_weights_and_the_preprocessing(model_path):
    with safe_open(model_path, "np") as stored:
        header = json.loads(stored.metadata()["header"])
    assert len(header["backbones"]["main"]["revision"]) == 40
    assert "resize" in header["preprocessing"]


def test_a_failed_save_leaves_the_old_file(fitted, content, tmp_path, monkeypatch):
    def fail_halfway(_, draft, __):
        draft.write_bytes(b"half")
        raise OSError("disk full")

    (path := tmp_path / "m.oddspot").write_bytes(content)
    monkeypatch.setattr(model_file, "save_file", fail_halfway)
    with pytest.raises(OSError, match="disk full"):
        fitted.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


def test_other_weights_are_refused(model_path, tiny):
    with pytest.raises(WeightsError, match="does not hold the weights"):
        Detector.load(model_path, backbone=tiny("dinov2")[0])


def test_a_file_of_format_1_opens_whole_and_scores_as_it_did():
    """Never make this file again: it stands for those that users have saved."""
    detector = Detector.load(Path(__file__).with_name("format-1.oddspot"))
    assert detector.threshold == pytest.approx(0.8849, abs=1e-4)
    assert detector.predict(part(7, "stain")).score == pytest.approx(0.405, rel=0.05)
    assert len(detector.add(part(2)).model.references) == 3
