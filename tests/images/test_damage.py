"""Every format with its header damaged at random: a picture or an `ImageError`, quickly and in little memory."""

import contextlib
import gzip
import io
import random
import struct
import zipfile
from functools import cache
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from helpers.scans import AXIAL, dataset, item
from PIL import Image
from pydicom import encaps, uid

from oddspot import ImageError
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.intensity import Levels

STACK = np.random.default_rng(0).integers(0, 255, (3, 16, 16), np.uint8)
DEEP = STACK.astype(np.uint16)
WORDS = (
    b"\0",
    b"\xff",
    b"\xff\x7f",
    b"\x7f\xff",
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\0\0\xc0\x7f",
    b"-1",
    b"99999",
    b"nan",
)


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def dicom(values, stream=None, syntax=uid.ExplicitVRLittleEndian, **tags):
    header = dataset(values, SOPInstanceUID="1.2", SeriesInstanceUID="1.3", PixelSpacing=[1, 1], **tags)
    if stream:
        header.PixelData = encaps.encapsulate([bytes(stream)])
    header.file_meta.TransferSyntaxUID = syntax
    return written(lambda buffer: header.save_as(buffer, enforce_file_format=True))


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        for n in range(3):
            place = {"ImagePositionPatient": [0, 0, n], "ImageOrientationPatient": list(AXIAL)}
            archive.writestr(zipfile.ZipInfo(f"{n}.dcm"), dicom(DEEP[n], **place))


@cache
def samples():
    first, *others = map(Image.fromarray, STACK)
    colour = np.ascontiguousarray(STACK.T)
    enhanced = {
        "PerFrameFunctionalGroupsSequence": [
            item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, n]))[0] for n in range(3)
        ],
        "ImageOrientationPatient": list(AXIAL),
    }
    ct = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": 40, "WindowWidth": 80}
    nrrd = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 16 16 3\nspacings: 1 1 5\nencoding: gzip\n\n"
    meta = b"NDims = 3\nDimSize = 16 16 3\nElementSpacing = 1 1 5\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    return {
        **{
            kind: written(lambda buffer, kind=kind: first.save(buffer, kind))
            for kind in ("PNG", "JPEG", "BMP", "PPM", "JPEG2000")
        },
        **{
            f"moving {kind}": written(
                lambda buffer, kind=kind: first.save(buffer, kind, save_all=True, append_images=others)
            )
            for kind in ("GIF", "PNG", "WEBP", "TIFF")
        },
        "HEIC": (Path(__file__).parent / "on-its-side.heic").read_bytes(),
        "tiled TIFF": written(lambda buffer: tifffile.imwrite(buffer, colour, tile=(16, 16), compression="zlib")),
        "JPEG TIFF": written(lambda buffer: tifffile.imwrite(buffer, colour, compression="jpeg")),
        "ImageJ": written(lambda buffer: tifffile.imwrite(buffer, DEEP, imagej=True, metadata={"axes": "ZYX"})),
        "OME": written(lambda buffer: tifffile.imwrite(buffer, DEEP[:2], ome=True, metadata={"UUID": "0"})),
        "npy": written(lambda buffer: np.save(buffer, DEEP.astype("f4"))),
        "NIfTI": nibabel.Nifti1Image(DEEP.T, np.eye(4)).to_bytes(),
        "MGH": nibabel.MGHImage(STACK.T, np.eye(4)).to_bytes(),
        "NRRD": nrrd + gzip.compress(STACK.tobytes(), mtime=0),
        "MetaImage": meta + STACK.tobytes(),
        "CT": dicom(DEEP[0], **ct),
        "enhanced": dicom(DEEP, Modality="MR", **enhanced),
        "JPEG-LS DICOM": dicom(DEEP[0], imagecodecs.jpegls_encode(DEEP[0]), uid.JPEGLSLossless),
        "JPEG DICOM": dicom(STACK[0], imagecodecs.jpeg8_encode(STACK[0]), uid.JPEGBaseline8Bit),
        "JPEG 2000 DICOM": dicom(DEEP[0], imagecodecs.jpeg2k_encode(DEEP[0], codecformat="j2k"), uid.JPEG2000),
        "RLE DICOM": dicom(
            STACK[0],
            struct.pack("<16I", 1, 64, *[0] * 14) + imagecodecs.packbits_encode(STACK[0].tobytes()),
            uid.RLELossless,
        ),
        "lossless JPEG DICOM": dicom(DEEP[0], imagecodecs.jpeg8_encode(DEEP[0], lossless=True), uid.JPEGLosslessSV1),
        "deep PNG": imagecodecs.png_encode(colour.astype(np.uint16)),
        "LZW TIFF": written(lambda buffer: tifffile.imwrite(buffer, colour, compression="lzw", predictor=True)),
        "ZIP": written(zipped),
    }


def damaged(name, seed):
    chance, content = random.Random(seed), bytearray(samples()[name])
    for _ in range(chance.randint(1, 3)):
        word = chance.choice([*WORDS, *[chance.randbytes(1)] * 5])
        place = chance.randrange(min(len(content), chance.choice((64, 256, 4096))))
        content[place : place + len(word)] = word
    return bytes(content)


def read_whole(content):
    """Anything but an ImageError gets out."""
    with contextlib.suppress(ImageError):
        scan = read(content)
        Levels.of(scan)
        assert scan.frame(len(scan) - 1).shape[2:] in ((), (3,))
        assert np.isfinite(scan.frame(0)).all()
        assert 0 < scan.pixel_aspect < np.inf


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", samples())
def test_a_damaged_header_gives_pixels_or_an_image_error(name):
    assert len(read(samples()[name])) in (1, 2, 3)
    for seed in range(20):
        read_whole(damaged(name, seed))


@pytest.mark.parametrize("name", ["tiled TIFF", "JPEG TIFF"])
def test_a_tiff_that_lists_too_few_tiles_for_its_size_is_not_padded_with_black(name):
    with tifffile.TiffFile(buffer := io.BytesIO(samples()[name])) as tiff:
        tiff.pages.first.tags["ImageLength"].overwrite(5000)
    with pytest.raises(ImageError, match="promises more pixels"):
        read(buffer.getvalue())


@pytest.mark.parametrize("seed", [285, 9187])
def test_a_heic_whose_item_type_is_no_text_does_not_end_the_process(seed):
    with pytest.raises(ImageError, match="damaged"):
        read(damaged("HEIC", seed))
