"""Every tag and compression that changes what a DICOM pixel means."""

import imagecodecs
import numpy as np
import pytest
from helpers.scans import dataset, frames, item, phantom, write
from pydicom import encaps, uid

from oddspot import ImageError
from oddspot.images.readers.dispatch import read

HEAD = phantom(slices=1, side=32)[0]
TISSUE = (HEAD + 1010).astype(np.uint16)
COLOURS = np.dstack([np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1)), *np.full((2, 32, 32), 90, np.uint8)])


@pytest.fixture
def pixels_of(tmp_path):
    def pixels_of(values, stream=None, syntax=uid.ExplicitVRLittleEndian, **tags):
        header = dataset(values, "RGB" if values.ndim == 3 else "MONOCHROME2", **tags)
        if stream:
            header.PixelData = encaps.encapsulate([bytes(stream)], fragments_per_frame=2)
        header.file_meta.TransferSyntaxUID = syntax
        return frames(write(header, tmp_path / "a.dcm"))[0]

    return pixels_of


ENCODERS = {
    uid.JPEG2000Lossless: lambda values, bits: imagecodecs.jpeg2k_encode(
        values, codecformat="j2k", bitspersample=bits, reversible=True
    ),
    uid.JPEGLSLossless: lambda values, bits: imagecodecs.jpegls_encode(values),
    uid.JPEGLosslessSV1: lambda values, bits: imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=bits),
}


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("bits", [12, 13, 16])
def test_the_header_rules_on_sign(syntax, bits, pixels_of):
    stream = ENCODERS[syntax](HEAD.view(np.uint16) & (2**bits - 1), bits)
    assert np.array_equal(pixels_of(HEAD, stream, syntax, BitsStored=bits, HighBit=bits - 1), HEAD)


def test_a_signed_stream_under_an_unsigned_header(pixels_of):
    values = TISSUE * 4
    stream = ENCODERS[uid.JPEG2000Lossless]((values << 3).view(np.int16) >> 3, 13)
    assert np.array_equal(pixels_of(values, stream, uid.JPEG2000Lossless, BitsStored=13, HighBit=12), values)


def test_twelve_bit_jpeg(pixels_of):
    stream = imagecodecs.jpeg8_encode(TISSUE, level=99, bitspersample=12)
    assert np.abs(pixels_of(TISSUE, stream, uid.JPEGExtended12Bit, BitsStored=12, HighBit=11) - TISSUE).max() < 8
    with pytest.raises(ImageError, match="cut off"):
        pixels_of(TISSUE, stream[: len(stream) // 2], uid.JPEGExtended12Bit, BitsStored=12, HighBit=11)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_lossless_colour_is_not_converted(syntax, pixels_of):
    assert np.array_equal(pixels_of(COLOURS, ENCODERS[syntax](COLOURS, 8), syntax), COLOURS)


@pytest.mark.parametrize(
    ("stored", "high_bit"),
    [(TISSUE << 4, 15), (TISSUE, 15), (TISSUE | 0x8000, 11)],
    ids=["in the high bits", "wrongly said to be", "under an overlay"],
)
def test_only_the_stored_bits_count(stored, high_bit, pixels_of):
    assert np.array_equal(pixels_of(stored, BitsStored=12, HighBit=high_bit), TISSUE)


def test_float_pixels_are_read(tmp_path):
    header = dataset(TISSUE, BitsAllocated=32, FloatPixelData=(TISSUE / np.float32(7)).tobytes())
    del header.PixelData, header.BitsStored, header.HighBit, header.PixelRepresentation
    assert np.array_equal(frames(write(header, tmp_path / "a.dcm"))[0], TISSUE / np.float32(7))


@pytest.mark.parametrize("modality", ["DX", "MR"])
@pytest.mark.parametrize("interpretation", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_presentation_inverts_once(modality, interpretation, pixels_of):
    tags = {"Modality": modality, "WindowCenter": 2047.5, "WindowWidth": 4095, "bits": 12}
    negative = pixels_of(
        4095 - TISSUE, PhotometricInterpretation=interpretation, PresentationLUTShape="INVERSE", **tags
    )
    assert np.allclose(negative, pixels_of(TISSUE, **tags), atol=1.5)


@pytest.mark.parametrize(("modality", "padding"), [("MR", 30_000), ("MR", -2000), ("CR", 30_000), ("CT", 30_000)])
def test_padding_is_no_tissue(modality, padding, pixels_of):
    plain, padded = TISSUE.astype(np.int16), TISSUE.astype(np.int16)
    plain[:, :12], padded[:, :12] = -1024 * (modality == "CT"), padding + np.arange(12)
    tags = {"PixelPaddingValue": padding, "PixelPaddingRangeLimit": padding + 11}
    assert np.array_equal(pixels_of(padded, Modality=modality, **tags), pixels_of(plain, Modality=modality))


@pytest.mark.parametrize(
    "tags",
    [
        {"ShutterShape": "RECTANGULAR", "ShutterLeftVerticalEdge": 9, "ShutterLowerHorizontalEdge": 20},
        {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [10, 20], "RadiusOfCircularShutter": 8},
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [1, 9, 1, 32, 20, 32, 20, 9]},
    ],
    ids=lambda tags: tags["ShutterShape"],
)
def test_a_shutter_hides_what_lies_outside_it(tags, pixels_of):
    shown = pixels_of(TISSUE, **tags)
    assert np.array_equal(shown[6:14, 16:24], TISSUE[6:14, 16:24])
    assert not shown[20:].any()
    assert not shown[:, :8].any()


def test_a_modality_table_and_a_slope_without_an_intercept_are_applied(pixels_of):
    table = item(LUTDescriptor=[4096, 0, 16])
    table[0].add_new("LUTData", "US", (3 * np.arange(4096)).tolist())
    assert np.array_equal(pixels_of(TISSUE, ModalityLUTSequence=table), 3 * TISSUE)
    assert np.array_equal(pixels_of(TISSUE, RescaleSlope=0.5), TISSUE / 2)
    assert np.array_equal(pixels_of(TISSUE * 30, RescaleSlope=1, RescaleIntercept=-1024), TISSUE * 30.0 - 1024)


@pytest.mark.parametrize(
    ("tags", "name"),
    [
        ({"PhotometricInterpretation": "YBR_PARTIAL_422"}, "YBR_PARTIAL_422"),
        ({"PresentationLUTSequence": item(LUTExplanation="")}, "presentation lookup table"),
        ({"ShutterShape": "BITMAP"}, "bitmap shutter"),
        ({"stream": b"film", "syntax": uid.MPEG4HP41}, "MPEG-4"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(tags, name, pixels_of):
    with pytest.raises(ImageError, match=name):
        pixels_of(TISSUE, **tags)


@pytest.mark.parametrize(
    ("tags", "spacing", "aspect"),
    [
        ({"PixelSpacing": [0.2, 0.4], "ImagerPixelSpacing": [1, 1]}, (0.2, 0.4), 0.5),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (0.2, 0.1), 2),
        ({"PixelAspectRatio": [4, 3]}, None, 4 / 3),
        ({"PixelSpacing": [0, 0]}, None, 1),
    ],
)
def test_a_single_picture_knows_the_shape_of_its_pixels(tags, spacing, aspect, tmp_path):
    scan = read(write(dataset(TISSUE, **tags), tmp_path / "a.dcm"))
    assert (scan.spacing, scan.pixel_aspect) == (spacing, aspect)
