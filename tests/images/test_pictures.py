"""One scene, saved in the many ways that people save it."""

import struct
import tracemalloc
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers.parts import good_parts, part, saved
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, ImageOps

from oddspot import Detector, ImageError
from oddspot.images.inputs import snapshot
from oddspot.images.readers import raster
from oddspot.images.readers.dispatch import read
from oddspot.images.readers.raster import upright
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import resize
from oddspot.runtime.workers import beside


def grey(pixels):
    return np.asarray(Image.fromarray(pixels).convert("L"))


SCENE = grey(part(6, "crack"))[:, 20:-20]
RGB = np.dstack([SCENE] * 3)
DEEP = SCENE.astype(np.uint16) * 257


def chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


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
    "frame.npy": lambda path: np.save(path, np.asfortranarray(RGB)),
    "grey.pgm": Image.fromarray(SCENE).save,
    "lossless.jp2": Image.fromarray(SCENE).save,
    "grey.gif": Image.fromarray(SCENE).save,
    "cmyk.tif": Image.fromarray(RGB).convert("CMYK").save,
    "float.tif": lambda path: tifffile.imwrite(path, SCENE / np.float32(255)),
    "side.png": on_its_side,
    "side.tif": on_its_side,
    "side.webp": on_its_side,
    "PNG NAMED 部品.JPG": lambda path: Image.fromarray(SCENE).save(path, "PNG"),
}


def shown(item, references=(SCENE,)):
    """The pixels that a model fitted on `references` is given."""
    scan = read(item)
    mapping = Intensity.fit([Levels.of(read(one)) for one in references]).for_scan(scan)
    return np.atleast_3d(mapping(scan.frame(0))).round()


@pytest.mark.parametrize("name", WRITERS)
def test_a_lossless_file_gives_the_pixels_of_the_array(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    assert (shown(path) == SCENE[..., None]).all()
    assert (shown(path.read_bytes()) == SCENE[..., None]).all()


@pytest.mark.parametrize("name", ["palette.png", "16-bit.png", "side.png", "side.tif", "side.webp", "float.tif"])
@pytest.mark.parametrize("taken", [lambda image: image, snapshot])
def test_a_pil_image_follows_the_same_rules(name, taken, tmp_path):
    WRITERS[name](tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert (shown(taken(image)) == SCENE[..., None]).all()


def test_a_heic_is_upright_and_outlives_its_decoder():
    drawn = np.zeros((32, 48, 3))
    drawn[:16, :, 0] = drawn[:, :16, 2] = 200
    scans = [read(Path(__file__).parent / "on-its-side.heic") for _ in range(3)]
    assert all(np.abs(scan.frame(0) - drawn).mean() < 2 for scan in scans)


def test_sixteen_bit_colour_keeps_its_low_byte_and_its_order():
    values = np.random.default_rng(0).integers(0, 65535, (9, 7, 3), np.uint16)
    assert np.array_equal(read(imagecodecs.png_encode(values)).frame(0), values)


@pytest.mark.parametrize("values", [RGB, np.dstack([DEEP] * 3)])
def test_a_png_with_its_orientation_behind_its_pixels_is_not_decoded_by_pillow_too(values, monkeypatch):
    (exif := Image.Exif())[0x0112] = 6
    content = imagecodecs.png_encode(np.ascontiguousarray(np.rot90(values)))
    content = content[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + content[-12:]
    decoded, load = [], ImageFile.ImageFile.load
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: decoded.append(image.size) or load(image))
    assert np.array_equal(read(content).frame(0), values)
    assert set(decoded) <= {(1, 1)}


def test_a_pillow_without_avif_still_names_a_damaged_file(monkeypatch):
    Image.init()
    monkeypatch.delitem(Image.OPEN, "AVIF", raising=False)
    with pytest.raises(ImageError, match="not an image"):
        read(b"\xff\xd8\xff and no more of a JPEG")


@pytest.mark.parametrize("mode", ["RGB", "P", "RGBA", "I;16"])
def test_a_picture_that_is_converted_in_strips_is_the_same(mode, monkeypatch):
    image = Image.fromarray(DEEP) if mode == "I;16" else Image.fromarray(part(7, "stain")).convert(mode)
    if mode == "RGBA":
        image.putalpha(Image.linear_gradient("L").resize(image.size))
    whole = read(image).frame(0)
    monkeypatch.setattr(raster, "STRIP_PIXELS", 5000)
    assert np.array_equal(read(image).frame(0), whole)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_keeps_its_colours(mode, tmp_path):
    Image.fromarray(part(7, "stain")).convert(mode).save(tmp_path / "a.jpg", quality=95)
    assert np.abs(read(tmp_path / "a.jpg").frame(0) - part(7, "stain").astype(float)).mean() < 3


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("how", [{}, {"progressive": True}, {"subsampling": 0}, {"keep_rgb": True}])
@pytest.mark.parametrize("tail", [b"", b"a camera's own notes"])
def test_a_jpeg_has_pillows_pixels_however_it_was_written(mode, how, tail, tmp_path):
    exif, path = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112] = 6
    Image.fromarray(part(1, "stain")[:101, :150]).convert(mode).save(path, exif=exif, **how)
    path.write_bytes(path.read_bytes() + tail)
    assert np.array_equal(read(path).stored[0], ImageOps.exif_transpose(Image.open(path)))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_png_is_read_alike_alone_and_in_a_worker(channels):
    content = imagecodecs.png_encode(np.random.default_rng(0).integers(0, 256, (30, 41, channels), np.uint8))
    assert np.array_equal(read(content).stored[0], beside(lambda: read(content))().stored[0])
    damaged = content[:100] + bytes([content[100] ^ 1]) + content[101:]
    for attempt in (lambda: read(damaged), beside(lambda: read(damaged))):
        with pytest.raises(ImageError, match="cannot be read"):
            attempt()


def test_an_interlaced_png_has_its_pixels_in_their_places():
    pixels = SCENE[200:219, 200:221]
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = [row for top, down, left, across in passes for row in pixels[top::down, left::across]]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 21, 19, 8, 0, 0, 0, 1))
    body = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    assert np.array_equal(read(b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")).stored[0], pixels)


@pytest.mark.parametrize(("shape", "dtype"), [((1101, 1203, 3), "u1"), ((1101, 1203), "f4"), ((3, 500_000), "u1")])
def test_a_large_picture_shrinks_in_strips_exactly_as_it_would_whole(shape, dtype):
    values = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
    assert np.array_equal(resize(values, (266, 294)), Image.fromarray(values).resize((294, 266), Image.BILINEAR))


def test_twelve_bits_in_sixteen_are_shown_as_eight_are():
    twelve = (SCENE * (4095 / 255)).round().astype(np.uint16)
    assert (shown(twelve, [twelve]) == SCENE[..., None]).all()
    spotted = twelve.copy()
    spotted[100:110, 300:310] = 20_000
    assert np.array_equal(shown(spotted, [twelve])[120:], shown(twelve, [twelve])[120:])
    for query, reference in ((DEEP, twelve), (twelve, SCENE)):
        with pytest.raises(ImageError, match="different range"):
            shown(query, [reference])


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


# The rounding of int8 alone can move a score by 2%, and would hide a misread of that size.
WITHOUT_INT8 = {"int8": False}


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
def test_a_pil_image_scores_as_the_array_does(name, detector, tmp_path):
    WRITERS[name](tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert detector.predict(image).score == pytest.approx(detector.predict(SCENE).score, rel=0.02)


def test_twelve_bits_in_sixteen_score_as_eight_do():
    # At working size: resizing would round the 8-bit pictures alone, and the place cues would show that.
    *good, bad = (resize(grey(pixels), (280, 280)) for pixels in (*good_parts(2), part(6, "crack")))

    def score(saved_as):
        return Detector(options=WITHOUT_INT8).fit(list(map(saved_as, good))).predict(saved_as(bad)).score

    twelve = score(lambda pixels: (pixels * (4095 / 255)).round().astype(np.uint16))
    assert twelve == pytest.approx(score(np.asarray), rel=0.02)


def test_the_pages_of_a_tiff_are_slices(detector, tmp_path):
    tifffile.imwrite(tmp_path / "pages.tif", np.stack([grey(part(0))[:, 20:-20], SCENE]), photometric="minisblack")
    first, second = detector.predict(tmp_path / "pages.tif").slices
    assert first.score < second.score == pytest.approx(detector.predict(SCENE).score, rel=0.02)
