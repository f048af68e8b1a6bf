import json
import pickle

import numpy as np
import pytest
from helpers.parts import part
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from oddspot import Detector, ModelFileError, WeightsError
from oddspot.config import resolve
from oddspot.config.options import DefaultOptions
from oddspot.methods.default.method import DefaultMethod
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
    assert loaded.fingerprint == detector.fingerprint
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
    assert [file.read_bytes() for file in tmp_path.iterdir() if file.suffix != ".lock"] == [content]


def test_other_weights_are_refused(model_path, tiny):
    with pytest.raises(WeightsError, match="does not hold the weights"):
        Detector.load(model_path, backbone=tiny("dinov2")[0])


def test_saving_over_another_model_keeps_each_earlier_one(new, tmp_path):
    path, models = tmp_path / "m.oddspot", [new().fit(part(seed)) for seed in range(3)]
    backups = [detector.save(path) for detector in models]
    assert backups == [None, tmp_path / "m.oddspot.bak", tmp_path / "m.oddspot.2.bak"]
    assert [Detector.load(one).fingerprint for one in (*backups[1:], path)] == [one.fingerprint for one in models]
    assert models[2].add(part(3)).save(path) is None


def test_a_file_that_changed_since_it_was_opened_is_not_saved_over(content, tmp_path):
    (path := tmp_path / "m.oddspot").write_bytes(content)
    first, second = Detector.load(path).add(part(1)), Detector.load(path).add(part(2))
    first.save(path)
    with pytest.raises(ModelFileError, match="has changed since it was opened"):
        second.save(path)
    assert Detector.load(path).fingerprint == first.fingerprint


def test_a_saved_model_does_not_move_with_later_defaults(content, tmp_path, monkeypatch):
    (path := tmp_path / "m.oddspot").write_bytes(content)
    before = Detector.load(path).predict(part(7, "stain")).score

    class Later(DefaultOptions):
        missing_weight: float = 5
        unfamiliar_share: float = 1

    monkeypatch.setitem(resolve.OPTIONS, "default", Later)
    assert Detector.load(path).predict(part(7, "stain")).score == before
    assert set(Detector.load(path).settings.options) == set(DefaultOptions.model_fields)


def test_a_model_of_an_older_revision_is_fitted_again_and_says_so(new, tmp_path, monkeypatch, caplog):
    detector = new().fit([part(0), part(1)])
    detector.set_threshold(2 * detector.threshold).save(path := tmp_path / "m.oddspot")
    monkeypatch.setattr(DefaultMethod, "revision", DefaultMethod.revision + 1)
    monkeypatch.setattr(DefaultMethod, "usual_spread", lambda *_: 1e-6)
    loaded = Detector.load(path)
    assert ["fitted again" in record.message for record in caplog.records] == [True]
    assert loaded.model.calibration.fitted == new().fit([part(0), part(1)]).threshold
    assert loaded.threshold == pytest.approx(2 * loaded.model.calibration.fitted) != detector.threshold
    loaded.save(path)
    monkeypatch.undo()
    with pytest.raises(ModelFileError, match="newer oddspot"):
        Detector.load(path)
