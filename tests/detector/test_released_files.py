"""Files that commit 48f793b saved from drawn data, and the scores that it gave them in float32.

Never make these files again: they stand for those that users have saved.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers.parts import part, small
from helpers.scans import phantom, write_series
from safetensors import safe_open
from safetensors.numpy import load_file

from oddspot import Detector
from oddspot.methods import method_named
from oddspot.methods.papers.adapter_file import read_adapter

HERE = Path(__file__).parent
# The threshold, and the scores of a good and a bad input.
RELEASED = {
    "format-1-remp-ad": (0.268983, 0.169304, 0.170311),
    "format-1-ccb-tsc": (0.218627, 0.134889, 0.136076),
    "format-1-ignore": (0.5, 0.376526, 0.448155),
    "format-1-dicom": (0.525522, 0.225582, 0.502934),
}


def inputs_for(name, folder):
    if "dicom" in name:
        return [write_series(phantom(5, slices=3, lesion_at=at), folder / str(at)) for at in (None, 1)]
    return [small(part(4)), small(part(7, "stain"))]


def test_a_file_of_format_1_opens_whole_and_scores_as_it_did():
    detector = Detector.load(HERE / "format-1.oddspot")
    assert detector.threshold == pytest.approx(0.8849, abs=1e-4)
    assert detector.predict(part(7, "stain")).score == pytest.approx(0.405, rel=0.05)
    assert len(detector.add(part(2)).model.references) == 3


@pytest.mark.parametrize("name", RELEASED)
def test_each_kind_of_model_opens_whole_and_comes_back_from_the_present_format(name, tmp_path):
    detector = Detector.load(path := HERE / f"{name}.oddspot", device="torch-cpu")
    with safe_open(path, "np") as stored:
        assert (
            detector.settings.options.items() >= json.loads(stored.metadata()["header"])["settings"]["options"].items()
        )
    pictures = [values for key, values in sorted(load_file(path).items()) if key.startswith("reference.")]
    assert np.array_equal([frame for one in detector.model.references for frame in one.frames], pictures)

    scores = [detector.predict(item).score for item in inputs_for(name, tmp_path)]
    assert np.isfinite(scores).all()
    # A later revision is fitted again from those pictures, and has scores of its own.
    if method_named(detector.settings.method).revision == 1:
        assert (detector.threshold, *scores) == pytest.approx(RELEASED[name], rel=1e-3)
    detector.save(tmp_path / "m.oddspot")
    assert Detector.load(tmp_path / "m.oddspot").fingerprint == detector.fingerprint


def test_an_adapter_opens_whole():
    adapter = read_adapter(HERE / "format-1.adapter")
    assert adapter.header.losses == pytest.approx([8.1172, 7.5654, 7.0520], abs=1e-4)
    assert adapter.finished_for(adapter.header.fits)["adapter_weight"].shape == (4, 32, 24)
