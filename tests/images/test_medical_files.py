from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from helpers.scans import dataset, frames, item, nifti_of, phantom, write, write_series
from pydicom import uid

from oddspot import ImageError, UsageError
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.windows import parse_window
from oddspot.sources.discovery import discover

SHIPPED = Path(pydicom.__file__).parent / "data/test_files"
RAMP = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)


def series_in(folder):
    (source,) = discover([folder]).sources
    return source


@pytest.mark.parametrize("kind", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"])
def test_lossless_encodings_give_the_same_pixels(kind):
    assert np.array_equal(frames(SHIPPED / f"MR_small_{kind}.dcm"), frames(SHIPPED / "MR_small.dcm"))


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_dcmtk.dcm", "SC_rgb_jpeg_gdcm.dcm", "SC_ybr_full_422_uncompressed.dcm"])
def test_jpeg_and_ybr_come_out_as_rgb(name):
    assert np.abs(frames(SHIPPED / name) - frames(SHIPPED / "SC_rgb_rle.dcm").astype(float)).mean() < 6


def test_a_jpeg_that_holds_rgb_is_not_converted():
    assert frames(SHIPPED / "SC_rgb_jpeg.dcm")[0, 0, 0].tolist() == [244, 244, 244]


def test_a_palette_gives_colours():
    picture = frames(SHIPPED / "examples_palette.dcm")[0]
    assert picture.dtype == np.uint8
    assert (picture[..., 0] != picture[..., 2]).any()


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2047.5, "WindowWidth": 3000}])
def test_monochrome1_is_turned_the_right_way(window, tmp_path):
    positive = write(dataset(RAMP, bits=12, **window), tmp_path / "a")
    negative = write(dataset(4095 - RAMP, "MONOCHROME1", bits=12, **window), tmp_path / "b")
    assert np.allclose(frames(negative), frames(positive), atol=0.01)


def test_a_voi_table_is_applied(tmp_path):
    table = item(LUTDescriptor=[4096, 0, 16])
    table[0].add_new("LUTData", "US", (65535 - 16 * np.arange(4096)).tolist())
    shown = frames(write(dataset(RAMP, bits=12, VOILUTSequence=table), tmp_path / "a"))[0]
    assert np.allclose(shown, 255 - RAMP / 4095 * 255, atol=0.5)


def test_an_enhanced_file_is_rescaled_frame_by_frame_and_ordered_by_position(tmp_path):
    per_frame = [
        item(
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=intercept),
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, depth]),
        )[0]
        for intercept, depth in ((-1000, 10), (-100, 0))
    ]
    shared = item(PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]))
    groups = {"PerFrameFunctionalGroupsSequence": per_frame, "SharedFunctionalGroupsSequence": shared}
    path = write(dataset(np.stack([RAMP, RAMP]), Modality="CT", **groups), tmp_path / "a")
    assert np.array_equal(frames(path), [RAMP - 100.0, RAMP - 1000.0])


def test_a_series_is_ordered_by_position_and_equals_its_nifti(tmp_path):
    volume = phantom()
    source = series_in(write_series(volume, tmp_path / "series"))
    assert np.array_equal(frames(source), volume)
    nibabel.save(nifti_of(volume), tmp_path / "a.nii.gz")
    nibabel.save(nibabel.as_closest_canonical(nifti_of(volume)), tmp_path / "b.nii")
    for name in ("a.nii.gz", "b.nii"):
        assert np.array_equal(frames(tmp_path / name, "brain"), frames(source, "40,80"))
    assert np.allclose(read(source).geometry.affine, nifti_of(volume).affine)


def test_a_map_of_unevenly_spaced_slices_lies_where_they_do(tmp_path):
    scan = read(series_in(write_series(phantom(slices=4), tmp_path / "series", depths=[0, 5, 10, 25])))
    scan.geometry.save((np.full((96, 96), index) for index in range(4)), tmp_path / "map.nii")
    written = nibabel.load(tmp_path / "map.nii")
    assert written.affine[2, 2] == 5
    assert written.get_fdata()[0, 0].tolist() == [0, 1, 2, 2, 3, 3]


def test_mr_is_scaled_by_its_own_tissue_and_not_by_a_bright_spot(tmp_path):
    volume = (phantom() + 1000).clip(min=0).astype(np.float32)
    louder = 37 * volume
    louder[2, 40:44, 40:44] = 1e6
    for name, values in (("a.nii", volume), ("b.nii", louder)):
        nibabel.save(nifti_of(values), tmp_path / name)
    assert np.allclose(frames(tmp_path / "a.nii")[0], frames(tmp_path / "b.nii")[0], atol=1)


def test_a_four_dimensional_nifti_gives_every_time_point():
    path = Path(nibabel.__file__).parent / "tests/data/example4d.nii.gz"
    assert frames(path).shape == (2 * 24, 96, 128)


def test_damaged_and_oversized_scans_are_errors(tmp_path):
    nibabel.save(nifti_of(phantom()), cut := tmp_path / "cut.nii")
    cut.write_bytes(cut.read_bytes()[:5000])
    endless = write(dataset(RAMP, NumberOfFrames=10**6), tmp_path / "endless")
    for path, cause in ((cut, "cannot be read"), (SHIPPED / "MR_truncated.dcm", "cannot decode"), (endless, "limit")):
        with pytest.raises(ImageError, match=cause):
            read(path)


def test_a_file_with_no_preamble_is_read(tmp_path):
    header = dataset(RAMP)
    del header.file_meta
    header.save_as(tmp_path / "old", implicit_vr=True, little_endian=True)
    assert np.array_equal(frames(series_in(tmp_path))[0], RAMP)
    assert uid.ImplicitVRLittleEndian.encode() not in (tmp_path / "old").read_bytes()


@pytest.mark.parametrize("text", ["soft", "40", "40,0", "1,2,3", "nan,5"])
def test_a_wrong_window_is_refused(text):
    with pytest.raises(UsageError, match="lung, liver, brain, bone"):
        parse_window(text)


def test_every_shared_sample_is_read(data):
    sources = discover([data / "formats"]).sources
    pictures = {source.paths[0].name: frames(source) for source in sources}
    assert [len(source.paths) for source in sources if len(source.paths) > 1] == [8]
    assert all(np.ptp(values) > 50 for values in pictures.values())
    assert np.array_equal(pictures["693_UNCR.dcm"], pictures["693_J2KR.dcm"])
    for name in ("emri_small_RLE.dcm", "emri_small_big_endian.dcm"):
        assert np.array_equal(pictures[name], pictures["emri_small.dcm"])
