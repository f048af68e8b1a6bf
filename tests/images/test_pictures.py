"""One scene, saved in the many ways that people save it."""

import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from helpers.parts import good_parts, part, saved
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from oddspot import Detector, ImageError
from oddspot.images.readers.dispatch import read
from oddspot.images.readers.raster import upright


def grey(pixels):
    return np.asarray(Image.fromarray(pixels).convert("L"))


SCENE = grey(part(6, "crack"))[:, 20:-20]
RGB = np.dstack([SCENE] * 3)
DEEP = SCENE.astype(np.uint16) * 257
# The rounding of int8 alone can move a score by 2%, and would hide a misread of that size.
WITHOUT_INT8 = {"int8": False}


def on_its_side(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(SCENE)).save(path, exif=exif, lossless=True)


def with_shuffled_palette(path):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[SCENE])
    image.putpalette(np.repeat(order, 3).tobytes())
    image.save(path)


WRITERS = {
    "grey.bmp": Image.fromarray(SCENE).save,
    "rgb.png": Image.fromarray(RGB).save,
    "rgb.tif": lambda path: Image.fromarray(RGB).save(path, compression="tiff_lzw"),
    "lossless.webp": lambda path: Image.fromarray(RGB).save(path, lossless=True),
    "rgba.png": Image.fromarray(RGB).convert("RGBA").save,
    "grey-alpha.png": Image.fromarray(SCENE).convert("LA").save,
    "palette.png": with_shuffled_palette,
    "palette.tif": with_shuffled_palette,
    "16-bit.png": Image.fromarray(DEEP).save,
    "16-bit-rgb.png": lambda path: cv2.imwrite(str(path), np.dstack([DEEP] * 3)),
    "16-bit-big-endian.tif": lambda path: tifffile.imwrite(path, DEEP, byteorder=">"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, np.stack([SCENE] * 3), photometric="rgb", planarconfig="separate"
    ),
    "white-is-zero.tif": lambda path: tifffile.imwrite(path, 255 - SCENE, photometric="miniswhite"),
    "float.tif": lambda path: tifffile.imwrite(path, SCENE / np.float32(255)),
    "side.png": on_its_side,
    "side.tif": on_its_side,
    "side.webp": on_its_side,
    "PNG NAMED 部品.JPG": lambda path: Image.fromarray(SCENE).save(path, "PNG"),
}


@pytest.fixture(scope="module")
def detector():
    return Detector(options=WITHOUT_INT8).fit([grey(pixels)[:, 20:-20] for pixels in good_parts(2)])


@pytest.mark.parametrize("name", WRITERS)
def test_a_lossless_file_scores_as_the_array_does(name, detector, tmp_path):
    WRITERS[name](tmp_path / name)
    result, plain = detector.predict(tmp_path / name), detector.predict(SCENE)
    assert result.score == pytest.approx(plain.score, rel=0.02)
    assert result.map.shape == SCENE.shape
    assert result.regions[0].box == pytest.approx(plain.regions[0].box, abs=6)


@pytest.mark.parametrize("name", ["palette.png", "16-bit.png", "side.png", "side.tif", "float.tif"])
def test_a_pil_image_follows_the_same_rules(name, detector, tmp_path):
    WRITERS[name](tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert detector.predict(image).score == pytest.approx(detector.predict(SCENE).score, rel=0.02)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_keeps_its_colours(mode, tmp_path):
    Image.fromarray(part(7, "stain")).convert(mode).save(tmp_path / "a.jpg", quality=95)
    assert np.abs(read(tmp_path / "a.jpg").frame(0) - part(7, "stain").astype(float)).mean() < 3


def test_twelve_bits_in_sixteen_score_as_eight_do(detector):
    def twelve(pixels):
        return (pixels * (4095 / 255)).round().astype(np.uint16)

    deep = Detector(options=WITHOUT_INT8).fit([twelve(grey(pixels)[:, 20:-20]) for pixels in good_parts(2)])
    assert deep.predict(twelve(SCENE)).score == pytest.approx(detector.predict(SCENE).score, rel=0.02)

    spotted = twelve(SCENE)
    spotted[100:110, 300:310] = 20_000
    clean, with_spot = (deep.predict(pixels).shown.picture for pixels in (twelve(SCENE), spotted))
    assert np.array_equal(clean[120:], with_spot[120:])
    with pytest.raises(ImageError, match="different range"):
        deep.predict(DEEP)


def test_twelve_bits_against_eight_bit_references_is_named_as_another_range(detector):
    with pytest.raises(ImageError, match="different range"):
        detector.predict(SCENE.astype(np.uint16) * 16)


def test_the_pages_of_a_tiff_are_slices(detector, tmp_path):
    tifffile.imwrite(tmp_path / "pages.tif", np.stack([grey(part(0))[:, 20:-20], SCENE]), photometric="minisblack")
    first, second = detector.predict(tmp_path / "pages.tif").slices
    assert first.score < second.score == pytest.approx(detector.predict(SCENE).score, rel=0.02)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 8))
def test_any_orientation_is_undone_as_pillow_undoes_it(height, width, orientation):
    values = np.arange(height * width, dtype=np.uint8).reshape(height, width)
    image = Image.fromarray(values)
    image.getexif()[0x0112] = orientation
    assert np.array_equal(upright(values, orientation), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("side", [13_100, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    content = bytearray(saved(SCENE, tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ImageError, match="limit of 170 megapixels"):
        read(tmp_path / "a.png")


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "bmp", "webp"])
def test_a_cut_off_file_is_an_error(ending, tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / f"a.{ending}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ImageError):
        read(path)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (np.zeros((3, 50, 50)), "shape"),
        (np.zeros((0, 5)), "no pixels"),
        (np.zeros((5, 5), complex), "not pixels"),
        (7, "not a path"),
    ],
)
def test_what_is_no_image_is_named(item, cause):
    with pytest.raises(ImageError, match=cause):
        read(item)


def test_a_damaged_png_leaves_no_memory_behind(tmp_path):
    path = saved(RGB, tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:3000])
    tracemalloc.start()
    for _ in range(10):
        with pytest.raises(ImageError):
            read(path)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * RGB.nbytes
