"""DICOM as a scanner exports it: what belongs to a volume, what does not, and what is missing."""

import gzip
import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from helpers.scans import AXIAL, PATIENT, dataset, frames, item, phantom, write, write_series, write_slices
from pydicom import uid

from oddspot import ImageError, UsageError
from oddspot.images.geometry import LPS_TO_RAS
from oddspot.images.readers.dicom_header import read_dataset
from oddspot.images.readers.dispatch import files_of, read
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.sources.discovery import discover, expand

VOLUME = phantom(side=32)
TISSUE = (VOLUME + 1000).clip(min=0).astype(np.uint16)


def scans_in(folder):
    return [read(source) for source in discover([folder]).sources]


@pytest.mark.parametrize("modality", ["PT", "NM", "MR", "OT"])
def test_slices_with_their_own_slopes_and_windows_share_one_scale(modality, tmp_path):
    levels = np.array([40, 400, 3000, 5000, 3000, 400])
    write_slices(
        np.stack([TISSUE[0]] * 6),
        tmp_path,
        Modality=modality,
        RescaleIntercept=0,
        RescaleSlope=lambda n: levels[n] / 2000,
        WindowCenter=lambda n: levels[n] / 2,
        WindowWidth=lambda n: float(levels[n]),
    )
    means = frames(*discover([tmp_path]).sources).mean(axis=(1, 2))
    assert means / means[3] == pytest.approx(levels / 5000, rel=0.01)


def test_a_ct_takes_the_window_of_most_of_its_slices(tmp_path):
    write_slices(VOLUME, tmp_path, Modality="CT", WindowCenter=40, WindowWidth=lambda n: 80 if n else 400)
    assert Intensity.fit([Levels.of(*scans_in(tmp_path))]).mappings["hounsfield"].span == (0, 80)


BESIDE_A_SCAN = [
    ("localiser", {"Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
    ("localiser", {"Modality": "MR", "SeriesDescription": "AAHead_Scout"}),
    ("screen capture", {"Modality": "CT", "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}),
    ("screen capture", {"Modality": "OT"}),
    ("dose grid", {"Modality": "RTDOSE", "SOPClassUID": uid.RTDoseStorage}),
    ("segmentation", {"Modality": "SEG", "SOPClassUID": uid.SegmentationStorage}),
]


@pytest.mark.parametrize(("kind", "tags"), BESIDE_A_SCAN)
def test_what_is_no_scan_is_counted_beside_one_and_never_lost_alone(kind, tags, tmp_path):
    write_series(VOLUME, tmp_path / "axial")
    write(dataset(TISSUE[0], **tags), other := tmp_path / "other/a.dcm")
    found = discover([tmp_path])
    assert ([len(source.paths) for source in found.sources], found.passed_over) == ([6], {kind: 1})
    if kind in ("localiser", "screen capture"):
        assert len(*scans_in(other.parent)) == 1
        return
    with pytest.raises(UsageError, match=f"only 1 {kind}"):
        discover([other.parent])
    with pytest.raises(ImageError, match=kind):
        read(other)


def test_a_radiograph_saved_as_a_secondary_capture_is_a_scan(tmp_path):
    write_series(VOLUME, tmp_path)
    write(dataset(TISSUE[0], Modality="CR", ConversionType="WSD"), tmp_path / "chest.dcm")
    assert len(discover([tmp_path]).sources) == 2


@pytest.mark.parametrize(
    "tags",
    [
        lambda n: {"EchoNumbers": n + 1, "InstanceNumber": lambda k: 2 * k + (n + k) % 2},
        lambda n: {"ImageType": ["ORIGINAL", "PRIMARY", "MP"[n]], "AcquisitionNumber": lambda k: k},
        lambda n: {"TemporalPositionIdentifier": n},
        lambda n: {"InstanceNumber": lambda k: 6 * n + k},
    ],
    ids=["echoes", "magnitude and phase", "time points", "nothing but their order"],
)
def test_images_that_share_positions_are_volumes_with_their_own_scales(tags, tmp_path):
    for number, gain in enumerate((10, 1)):
        write_slices(TISSUE * gain, tmp_path, prefix=number, Modality="MR", **tags(number))
    first, second = map(frames, discover([tmp_path]).sources)
    assert first.shape == TISSUE.shape
    assert np.allclose(first, second, atol=0.01)


def test_the_echoes_of_an_enhanced_file_are_volumes_too(tmp_path):
    per_frame = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, 5 * (n // 2)]),
            MREchoSequence=item(EffectiveEchoTime=10.0 + n % 2),
        )[0]
        for n in range(12)
    ]
    groups = {
        "PerFrameFunctionalGroupsSequence": per_frame,
        "SharedFunctionalGroupsSequence": item(PlaneOrientationSequence=item(ImageOrientationPatient=list(AXIAL))),
    }
    interleaved = np.stack([10 * TISSUE, TISSUE], axis=1).reshape(12, 32, 32)
    path = write(dataset(interleaved, Modality="MR", **groups), tmp_path / "a.dcm")
    first, second = discover([tmp_path]).sources
    assert (first.name, second.name) == (f"{path}#1", f"{path}#2")
    assert np.allclose(frames(first), frames(second), atol=0.01)
    assert [origin.frame for origin in read(second).origins] == [1, 3, 5, 7, 9, 11]
    assert np.array_equal(frames(path), [*frames(first), *frames(second)])
    assert read(path).geometry.shape == (32, 32, 6, 2)


@pytest.mark.parametrize("how", ["copied", "exported again", "copied in part"])
def test_a_copy_changes_nothing(how, tmp_path):
    paths = write_slices(VOLUME, tmp_path, Modality="CT")
    (clean,) = discover([tmp_path]).sources
    shutil.copy(paths[0], copy := tmp_path / "0 (1).dcm")
    if how == "exported again":
        (header := pydicom.dcmread(copy)).SOPInstanceUID = uid.generate_uid()
        write(header, copy)
    elif how == "copied in part":
        copy.write_bytes(copy.read_bytes()[:-100])
    found = discover([tmp_path])
    assert clean in found.sources
    assert (len(found.sources), found.passed_over.total()) == ((2, 0) if how == "copied in part" else (1, 1))


@pytest.mark.parametrize("index", [0, 3, 5])
@pytest.mark.parametrize("kept", [0, 100, 200, 400, -100])
def test_a_cut_file_gets_a_row_and_its_volume_is_not_whole(index, kept, tmp_path):
    path = write_slices(VOLUME, tmp_path, Modality="CT")[index]
    path.write_bytes(path.read_bytes()[:kept])
    broken, volume = sorted(discover([tmp_path]).sources, key=lambda source: len(source.paths))
    assert broken.paths == (path,)
    with pytest.raises(ImageError):
        read(broken)
    assert read(volume).problem
    assert np.array_equal(frames(volume), np.delete(VOLUME, index, axis=0))


def test_a_slice_that_cannot_be_decoded_is_named_without_the_patient(tmp_path):
    paths = write_slices(VOLUME, tmp_path, Modality="CT")
    (header := pydicom.dcmread(paths[5])).PixelData = bytes(10)
    write(header, paths[5])
    (scan,) = scans_in(tmp_path)
    assert len(scan) == 5
    assert "5.dcm" in scan.problem
    assert PATIENT not in scan.problem


@pytest.mark.parametrize(
    ("depths", "numbers", "problem"),
    [
        ([0, 5, 10, 20, 25, 30], None, "1 slice is missing"),
        ([0, 15, 20, 25, 30, 35], None, "2 slices are missing"),
        ([0, 10, 20, 30, 35, 40], [1, 3, 5, 7, 8, 9], "3 slices are missing"),
        ([0, 2.5, 5, 10, 15, 20], None, None),
        ([0, 4, 8, 15, 25, 35], None, None),
        ([0, 0.62, 1.25, 1.88, 2.5, 3.12], None, None),
    ],
)
def test_a_missing_slice_is_told_from_a_change_of_step(depths, numbers, problem, tmp_path):
    numbers = numbers or range(6)
    positions = {"ImagePositionPatient": lambda n: [0, 0, depths[n]], "InstanceNumber": lambda n: numbers[n]}
    write_slices(VOLUME, tmp_path, **positions)
    assert [scan.problem for scan in scans_in(tmp_path)] == [problem]


def test_an_echo_that_lacks_its_last_slice_is_not_whole(tmp_path):
    write_slices(TISSUE, tmp_path, prefix="a", EchoNumbers=1)
    write_slices(TISSUE[:5], tmp_path, prefix="b", EchoNumbers=2)
    assert [bool(scan.problem) for scan in scans_in(tmp_path)] == [False, True]


def test_directions_that_differ_by_rounding_are_one_volume(tmp_path):
    write_slices(VOLUME, tmp_path, ImageOrientationPatient=lambda n: [1, 0, 0, 0, 0.995 + (-1) ** n * 1e-6, 0.0999])
    assert [len(scan) for scan in scans_in(tmp_path)] == [6]


def test_gzipped_and_zipped_series_are_read_as_they_are(tmp_path):
    paths = write_slices(VOLUME, tmp_path / "plain", Modality="CT")
    with zipfile.ZipFile(path := tmp_path / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "text")
        for one in paths:
            archive.write(one, f"DICOM/{one.stem}")
            one.with_suffix(".dcm.gz").write_bytes(gzip.compress(one.read_bytes()))
            one.unlink()
    gzipped, zipped = discover([tmp_path]).sources
    assert zipped.name == str(path)
    for one in (gzipped, zipped, path, path.read_bytes()):
        assert np.array_equal(frames(one), VOLUME)
    scan = read(zipped)
    assert scan.frame_paths[2] == f"{path}/DICOM/2"
    assert read_dataset(files_of(zipped)[scan.origins[2].file], pixels=False).InstanceNumber == 3


def test_an_archive_of_two_series_is_two_inputs(tmp_path):
    for name in "ab":
        write_slices(VOLUME, tmp_path / "study" / name)
    path = shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study")
    assert [source.name for source in expand(path)] == [f"{path}/a/0.dcm", f"{path}/b/0.dcm"]
    with pytest.raises(ImageError, match="2 scans"):
        read(path)


def test_a_mosaic_is_unpacked_or_refused_by_name(tmp_path):
    tiles = np.concatenate([TISSUE, np.zeros((3, 32, 32), np.uint16)]).reshape(3, 3, 32, 32)
    header = dataset(
        np.block([list(row) for row in tiles]),
        ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"],
        ImagePositionPatient=[-64, -64, 0],
        ImageOrientationPatient=list(AXIAL),
        PixelSpacing=[2, 2],
        SpacingBetweenSlices=5,
    )
    with pytest.raises(ImageError, match="mosaic"):
        read(write(header, tmp_path / "a.dcm"))
    header.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 6)
    assert np.array_equal(frames(path := write(header, tmp_path / "a.dcm")), TISSUE)
    assert read(path).geometry.to_patient(1, 0, 0) == pytest.approx([0, 0, 5])


@pytest.mark.filterwarnings("ignore")
def test_a_scanners_mosaic_lies_where_nibabel_puts_it():
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    path = Path(nibabel.__file__).parent / "nicom/tests/data/siemens_dwi_0.dcm.gz"
    geometry, theirs = read(path).geometry, wrapper_from_file(path)
    assert geometry.shape[:3] == theirs.image_shape
    assert np.allclose(LPS_TO_RAS @ geometry.affine, theirs.affine[:, [1, 0, 2, 3]], atol=0.01)


def test_the_frames_of_a_spect_have_their_places(tmp_path):
    detector = item(ImagePositionPatient=[0, 0, 25], ImageOrientationPatient=list(AXIAL))
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO"], "DetectorInformationSequence": detector}
    path = write(dataset(TISSUE, Modality="NM", SpacingBetweenSlices=-5, **tags), tmp_path / "a.dcm")
    assert np.array_equal(frames(path), TISSUE[::-1])
    assert read(path).geometry.to_patient(0, 0, 0) == pytest.approx([0, 0, 0])


def test_a_tilted_uneven_series_keeps_every_voxels_place(tmp_path):
    depths, down = [0, 2.5, 5, 10, 15, 20], np.array([0, 0.96, -0.28])
    write_slices(
        VOLUME,
        tmp_path,
        ImageOrientationPatient=[1, 0, 0, *down],
        ImagePositionPatient=lambda n: [-10, -20, depths[n]],
        PixelSpacing=[0.5, 0.8],
    )
    (scan,) = scans_in(tmp_path)
    places = scan.geometry.to_patient(np.arange(6), 10, 20)
    assert places == pytest.approx(np.array([[-10 + 16, -20, depth] + 5 * down for depth in depths]))
    assert (scan.spacing, scan.pixel_aspect) == (pytest.approx((0.5, 0.8)), pytest.approx(0.625))
    assert [scan.geometry.voxel_volume(n) for n in (1, 4)] == pytest.approx([0.4 * 0.96 * gap for gap in (2.5, 5)])
    scan.geometry.save(VOLUME, tmp_path / "map.nii")
    header = nibabel.load(tmp_path / "map.nii").header
    assert (header["sform_code"], header["qform_code"]) == (1, 0)
