import nibabel
import numpy as np
import pytest
from helpers.command import oddspot, rows_in
from helpers.scans import PATIENT, nifti_of, phantom, write_series

from oddspot import Detector


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("heads")
    for seed in range(3):
        write_series(phantom(seed, slices=3), root / f"good/{seed}")
    assert oddspot("fit", root / "good", "-o", root / "m.oddspot", "--preset", "fast", "--window", "brain").status == 0
    return root / "m.oddspot"


def test_a_lesion_is_found_in_its_slice_as_dicom_and_as_nifti(model, tmp_path):
    detector, volume = Detector.load(model), phantom(5, lesion_at=4)
    nibabel.save(nibabel.as_closest_canonical(nifti_of(volume)), tmp_path / "a.nii.gz")
    dicom, nifti = detector.predict(write_series(volume, tmp_path / "series")), detector.predict(tmp_path / "a.nii.gz")
    assert dicom.is_anomalous
    assert [one.is_anomalous for one in dicom.slices] == [False] * 4 + [True, False]
    assert dicom.map.shape == volume.shape
    assert np.array_equal(dicom.map, nifti.map)


def test_a_long_normal_scan_with_empty_slices_passes(model, tmp_path):
    detector, volume = Detector.load(model), phantom(6, slices=40)
    volume[:3] = -1000
    nibabel.save(nifti_of(volume), tmp_path / "a.nii")
    result = detector.predict(tmp_path / "a.nii")
    assert not result.is_anomalous
    assert result.threshold > detector.threshold
    assert [one.note for one in result.slices[:4]] == ["empty"] * 3 + [None]


def test_the_map_overlays_the_source_and_no_patient_field_gets_out(model, tmp_path):
    volume, out = phantom(5, lesion_at=1), tmp_path / "out"
    ran = oddspot(
        "score",
        model,
        write_series(volume, tmp_path / "in"),
        "--out",
        out,
        "--maps",
        "--masks",
        "--heatmaps",
        "--jsonl",
    )
    assert [row["kind"] for row in rows_in(out)] == ["slice"] * 6 + ["volume"]
    written, source = nibabel.load(next(out.glob("maps/*.nii.gz"))), nifti_of(volume)
    assert np.allclose(written.affine, source.affine)
    assert source.get_fdata()[np.unravel_index(written.get_fdata().argmax(), written.shape)] == pytest.approx(78, abs=8)
    contents = [path.read_bytes() for path in (model, *out.rglob("*")) if path.is_file()]
    assert PATIENT[:5].encode() not in b"".join([*contents, (ran.out + ran.err).encode()])
