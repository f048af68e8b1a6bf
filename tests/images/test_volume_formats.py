"""One volume in every format: the same slices, in the same place in the patient."""

import bz2
import gzip
import zlib

import nibabel
import numpy as np
import pytest
from helpers.scans import frames, phantom

from oddspot import ImageError
from oddspot.images.readers.dispatch import read
from oddspot.sources.discovery import discover

VOLUME = phantom(slices=4, side=32)[:, :, 4:]
# Columns run to the patient's back and rows to the right, so that a transposed matrix shows.
STORED = np.rot90(VOLUME, axes=(1, 2)).astype("<i2", order="C")
RAS = np.array([[0, 1, 0, -17], [-2, 0, 0, 20], [0, 0, 5, 30], [0, 0, 0, 1]], float)
NRRD = """NRRD0004
# a comment
type: signed short int
dimension: 3
space: left-posterior-superior
sizes: 32 28 4
space directions: (0,2,0) (-1,0,0) (0,0,5)
space origin: (17,-20,30)
"""
META = """ObjectType = Image
NDims = 3
TransformMatrix = 0 1 0 -1 0 0 0 0 1
Offset = 17 -20 30
ElementSpacing = 2 1 5
DimSize = 32 28 4
ElementType = MET_SHORT
"""
RAW, SWAPPED = STORED.tobytes(), STORED.byteswap().tobytes()


def text(header, content, beside=None):
    def write(path):
        path.write_bytes(header.encode() + (b"" if beside else content))
        if beside:
            path.with_name(beside).write_bytes(content)

    return write


def in_unit(unit, millimetres):
    def write(path):
        image = nibabel.Nifti1Image(STORED.T, np.diag([*[1 / millimetres] * 3, 1]) @ RAS)
        image.header.set_xyzt_units(unit, "sec")
        nibabel.save(image, path)

    return write


WRITERS = {
    "a.nii.gz": nibabel.Nifti1Image(STORED.T, RAS).to_filename,
    "two.nii": nibabel.Nifti2Image(STORED.T, RAS).to_filename,
    "pair.hdr": nibabel.Nifti1Pair(STORED.T, RAS).to_filename,
    "pair.hdr.gz": nibabel.Nifti1Pair(STORED.T, RAS).to_filename,
    "metres.nii": in_unit("meter", 1000),
    "microns.nii": in_unit("micron", 0.001),
    "a.mgz": nibabel.MGHImage(STORED.T, RAS).to_filename,
    "raw.nrrd": text(f"{NRRD}endian: big\nencoding: raw\n\n", SWAPPED),
    "gzip.nrrd": text(f"{NRRD}endian: little\nencoding: gzip\n\n", gzip.compress(RAW)),
    "bzip2.nrrd": text(f"{NRRD}endian: little\nencoding: bzip2\n\n", bz2.compress(RAW)),
    "text.nrrd": text(f"{NRRD}encoding: ascii\n\n", " ".join(map(str, STORED.ravel())).encode()),
    "a.nhdr": text(f"{NRRD}endian: little\nencoding: gz\ndata file: a.raw.gz\n", gzip.compress(RAW), "a.raw.gz"),
    "raw.mha": text(f"{META}BinaryDataByteOrderMSB = True\nElementDataFile = LOCAL\n", SWAPPED),
    "zlib.mha": text(f"{META}CompressedData = True\nElementDataFile = LOCAL\n", zlib.compress(RAW)),
    "a.mhd": text(f"{META}HeaderSize = -1\nElementDataFile = a.raw\n", b"preamble" + RAW, "a.raw"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_volume_is_one_input_with_its_values_and_its_place(name, tmp_path):
    WRITERS[name](tmp_path / name)
    found = discover([tmp_path])
    assert (len(found.sources), found.passed_over) == (1, {})
    scan = read(found.sources[0])
    assert scan.units == "hounsfield"
    assert np.array_equal(frames(found.sources[0]), VOLUME)
    assert scan.geometry.to_patient(2, 3, 4) == pytest.approx([-10 + 4, -20 + 6, 30 + 10], abs=1e-3)
    assert (*scan.spacing, scan.geometry.slice_distance(), scan.geometry.voxel_volume()) == pytest.approx((2, 1, 5, 10))


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "text.nrrd"])
def test_a_cut_volume_is_an_error(name, tmp_path):
    WRITERS[name](tmp_path / name)
    largest = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 2 // 3])
    with pytest.raises(ImageError):
        read(tmp_path / name)


def test_analyze_is_read_by_either_name_as_nibabel_places_it(tmp_path):
    nibabel.AnalyzeImage(STORED.T, RAS).to_filename(tmp_path / "a.img")
    nibabel.save(nibabel.load(tmp_path / "a.img"), tmp_path / "b.nii")
    assert np.array_equal(frames(tmp_path / "a.img"), frames(tmp_path / "b.nii"))
    assert np.array_equal(frames(tmp_path / "a.hdr"), frames(tmp_path / "b.nii"))


def test_a_map_is_saved_in_the_units_of_its_source(tmp_path):
    WRITERS["metres.nii"](tmp_path / "a.nii")
    read(tmp_path / "a.nii").geometry.save(VOLUME, tmp_path / "map.nii")
    source, written = nibabel.load(tmp_path / "a.nii"), nibabel.load(tmp_path / "map.nii")
    assert written.header.get_xyzt_units()[0] == "meter"
    assert np.allclose(written.affine, source.affine)
    assert np.array_equal(written.get_fdata(), source.get_fdata())


def test_colour_voxels_give_colour_slices():
    colours = np.random.default_rng(0).integers(0, 255, (4, 6, 8, 3), np.uint8)
    voxels = colours.transpose(2, 1, 0, 3).copy().view([(name, "u1") for name in "RGB"])[..., 0]
    nrrd = "NRRD0004\ntype: uchar\ndimension: 4\nsizes: 3 8 6 4\nkinds: RGB-color space space space\nencoding: raw\n\n"
    meta = "NDims = 3\nDimSize = 8 6 4\nElementNumberOfChannels = 3\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    nifti = nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1])).to_bytes()
    vectors = nibabel.Nifti1Image(colours.transpose(2, 1, 0, 3)[:, :, :, None], np.diag([-1, -1, 1, 1])).to_bytes()
    for content in (nifti, vectors, nrrd.encode() + colours.tobytes(), meta.encode() + colours.tobytes()):
        assert np.array_equal(frames(content), colours)


@pytest.mark.parametrize("data", ["../a.raw", "ABSOLUTE", "gone.raw"])
def test_a_header_has_no_file_read_but_those_beside_it(data, tmp_path):
    (tmp_path / "a.raw").write_bytes(RAW)
    (tmp_path / "in").mkdir()
    name = tmp_path / "a.raw" if data == "ABSOLUTE" else data
    (tmp_path / "in/a.mhd").write_text(f"{META}ElementDataFile = {name}\n")
    with pytest.raises(ImageError, match="its data file"):
        read(*discover([tmp_path / "in"]).sources)


def test_a_marker_in_a_volume_sets_no_scale():
    plain = (VOLUME.T + 1010).astype(np.float32)
    marked = plain.copy()
    marked[:3] = -9999
    first, second = (frames(nibabel.Nifti1Image(values, RAS).to_bytes()) for values in (plain, marked))
    assert np.median(second) == pytest.approx(np.median(first), rel=0.05)
    assert second.min() == 0


def test_a_stack_of_arrays_is_a_volume_and_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", VOLUME)
    np.save(tmp_path / "b.npy", np.full((5, 5), None))
    assert np.array_equal(frames(tmp_path / "a.npy"), VOLUME)
    with pytest.raises(ImageError, match="not pixels"):
        read(tmp_path / "b.npy")
