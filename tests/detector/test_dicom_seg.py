"""Segmentations are read back with GDCM, through SimpleITK, and placed by their own headers."""

import sys

import numpy as np
import pydicom
import pytest
import SimpleITK
from helpers.command import oddspot
from helpers.scans import PATIENT, dataset, item, nifti_of, phantom, write, write_slices
from pydicom import uid

from oddspot import Outputs, UsageError

CT = {"Modality": "CT", "RescaleIntercept": 0, "RescaleSlope": 1, "SOPClassUID": uid.CTImageStorage}
TILT = np.radians(20)
ORIENTATIONS = {
    "axial": (1, 0, 0, 0, 1, 0),
    "tilted": (1, 0, 0, 0, round(np.cos(TILT), 6), round(-np.sin(TILT), 6)),
    "stored upside down": (-1, 0, 0, 0, -1, 0),
}


def series(volume, folder, orientation=ORIENTATIONS["axial"]):
    stored = volume[:, ::-1, ::-1] if orientation[0] < 0 else volume
    write_slices(stored.copy(), folder, PixelSpacing=[2, 2], ImageOrientationPatient=list(orientation), **CT)
    return folder


@pytest.fixture(scope="module")
def detector(quick, tmp_path_factory):
    return quick(window="brain").fit(series(phantom(), tmp_path_factory.mktemp("good")))


def only_segmentation(out):
    (path,) = out.glob("dicom_seg/*.dcm")
    masks = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)) > 0
    return pydicom.dcmread(path), masks


@pytest.mark.parametrize("name", ORIENTATIONS)
def test_it_lies_on_the_lesion_and_refers_to_its_slice(detector, name, tmp_path):
    folder = series(phantom(lesion_at=2), tmp_path / "in", ORIENTATIONS[name])
    detector.score(folder, tmp_path / "out", outputs=Outputs(dicom_seg=True, report=False))
    (header, (mask,)), source = only_segmentation(tmp_path / "out"), pydicom.dcmread(folder / "2.dcm")
    (frame,), (shared,) = header.PerFrameFunctionalGroupsSequence, header.SharedFunctionalGroupsSequence
    assert np.mean(source.pixel_array[mask] > 60) > 0.8 and mask.sum() > 100
    assert frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert (header.PatientName, header.ReferencedSeriesSequence[0].SeriesInstanceUID) == (PATIENT, "1.2.3")

    across, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    row, column = np.argwhere(mask).mean(axis=0) * shared.PixelMeasuresSequence[0].PixelSpacing
    centre = frame.PlanePositionSequence[0].ImagePositionPatient + row * down + column * across
    assert centre == pytest.approx(detector.predict(folder).findings[0].centre_mm, abs=0.01)


def test_an_enhanced_file_gets_one_that_refers_to_the_frame(detector, tmp_path):
    frames = [item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, 25 - 5 * index]))[0] for index in range(6)]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=list(ORIENTATIONS["axial"])),
        PixelMeasuresSequence=item(PixelSpacing=[2, 2], SliceThickness=5),
    )
    tags = CT | {"SOPClassUID": uid.EnhancedCTImageStorage, "SeriesInstanceUID": "1.2.3"}
    volume = phantom(lesion_at=2)[::-1].copy()
    header = dataset(volume, PerFrameFunctionalGroupsSequence=frames, SharedFunctionalGroupsSequence=shared, **tags)
    detector.score(write(header, tmp_path / "a.dcm"), tmp_path / "out", outputs=Outputs(dicom_seg=True, report=False))
    written, (mask,) = only_segmentation(tmp_path / "out")
    (frame,) = written.PerFrameFunctionalGroupsSequence
    assert frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber == 4
    assert np.mean(volume[3][mask] > 60) > 0.8


def test_a_lone_image_gets_one(detector, tmp_path):
    path = series(phantom(lesion_at=2), tmp_path / "in") / "2.dcm"
    detector.score(path, tmp_path / "out", threshold=0.01, outputs=Outputs(dicom_seg=True, report=False))
    assert np.array_equal(only_segmentation(tmp_path / "out")[1][0], detector.predict(path).at_threshold(0.01).mask)


def test_only_anomalous_dicom_gets_one_and_nothing_else_names_the_patient(detector, tmp_path, caplog):
    detector.save(model := tmp_path / "m.oddspot")
    series(phantom(), tmp_path / "in/good"), series(phantom(lesion_at=2), tmp_path / "in/bad")
    nifti_of(phantom(lesion_at=2)).to_filename(tmp_path / "in/bad.nii")
    ran = oddspot(
        "score", model, tmp_path / "in", "--out", out := tmp_path / "out", "--masks", "--dicom-seg", "--jsonl"
    )
    assert (ran.status, len(list(out.glob("masks/*.nii.gz")))) == (0, 3)
    assert "bad.nii has no DICOM SEG" in caplog.text
    named = [path for path in out.rglob("*") if path.is_file() and PATIENT.encode() in path.read_bytes()]
    assert [path.parent.name for path in named] == ["dicom_seg"]


def test_without_the_library_nothing_is_scored(detector, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(UsageError, match=r"pip install .*\[seg\]"):
        detector.score(series(phantom(), tmp_path / "in"), tmp_path / "out", outputs=Outputs(dicom_seg=True))
    assert not (tmp_path / "out").exists()
