"""TIFF by its series and axes, and whole slides by their tiles."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from helpers.scans import frames
from PIL import Image

from oddspot import ImageError
from oddspot.images.readers import slide, tiff
from oddspot.images.readers.dispatch import read

STACK = np.random.default_rng(0).integers(0, 255, (6, 48, 64), np.uint8)
COLOUR = np.moveaxis(STACK[:3], 0, -1)
APERIO = {"metadata": None, "description": "Aperio Image Library\n|MPP = 0.25"}


def pages(path, *written, **options):
    with tifffile.TiffWriter(path) as writer:
        for values, own in written:
            writer.write(values, **options | own)


STACKS = {
    "one page": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    "OME": lambda path: tifffile.imwrite(path, STACK.reshape(2, 3, 48, 64), ome=True, metadata={"axes": "TZYX"}),
    "appended": lambda path: pages(path, *((one, {}) for one in STACK)),
    "Pillow": lambda path: Image.fromarray(STACK[0]).save(
        path, save_all=True, append_images=map(Image.fromarray, STACK[1:])
    ),
    "six channels": lambda path: tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "CYX"}),
    "after a preview": lambda path: pages(path, (COLOUR[:9, :9], {"subfiletype": 1}), (STACK, {}), metadata=None),
}
PICTURES = {
    "ImageJ channels": lambda path: tifffile.imwrite(path, STACK[:3], imagej=True, metadata={"axes": "CYX"}),
    "OME channels": lambda path: tifffile.imwrite(
        path, STACK[:3], ome=True, photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "unflagged thumbnail": lambda path: pages(path, (COLOUR[::8, ::8], {}), (COLOUR, {})),
    "sub-directories": lambda path: pages(path, (COLOUR, {"subifds": 1}), (COLOUR[::2, ::2], {"subfiletype": 1})),
    "slide with a label": lambda path: pages(
        path, (COLOUR, {"tile": (16, 16)}), (COLOUR[::4, ::4], {}), (COLOUR[:20, :20], {}), **APERIO
    ),
    "a spare fourth sample": lambda path: tifffile.imwrite(
        path, np.moveaxis(STACK[:4], 0, -1), photometric="rgb", extrasamples=["unspecified"]
    ),
}


@pytest.mark.parametrize("name", STACKS | PICTURES)
def test_a_file_holds_what_its_axes_say(name, tmp_path):
    (STACKS | PICTURES)[name](path := tmp_path / "a.tif")
    assert np.array_equal(frames(path), STACK if name in STACKS else [COLOUR])
    assert read(path).problem is None


def test_two_channels_of_a_stack_are_colours_and_not_alpha(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK.reshape(3, 2, 48, 64), imagej=True, metadata={"axes": "ZCYX"})
    assert np.array_equal(frames(tmp_path / "a.tif"), np.stack([STACK[::2], STACK[1::2], 0 * STACK[:3]], axis=-1))


@pytest.mark.parametrize("name", ["one page", "OME", "appended", "Pillow"])
def test_a_cut_stack_is_never_taken_for_whole(name, tmp_path):
    STACKS[name](path := tmp_path / "a.tif")
    content = path.read_bytes()
    for share in (0.3, 0.5, 0.7):
        try:
            complaint = read(content[: int(share * len(content))]).problem
        except ImageError as error:
            complaint = str(error)
        assert complaint


def test_unlike_pages_are_refused_and_none_is_dropped(tmp_path):
    pages(tmp_path / "a.tif", (STACK[0], {}), (STACK[1, :40, :20], {}))
    with pytest.raises(ImageError, match="differ in size"):
        read(tmp_path / "a.tif")


def test_the_size_of_a_pixel_is_kept(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    tifffile.imwrite(tmp_path / "b.tif", STACK[0], resolution=(200, 100))
    assert read(tmp_path / "a.tif").spacing == pytest.approx((0.00025, 0.0005))
    assert (read(tmp_path / "b.tif").spacing, read(tmp_path / "b.tif").pixel_aspect) == (None, 2)


@pytest.fixture
def glass(monkeypatch):
    """A slide of 6 x 8 tiles. Tissue lies in two of them and in the last corner, and one was not scanned."""
    monkeypatch.setattr(tiff, "LARGEST_WHOLE_SLIDE", 200**2)
    monkeypatch.setattr(slide, "TILE", 128)
    random = np.random.default_rng(0)
    values = random.integers(236, 242, (750, 1000, 3), np.uint8)
    for part in (values[150:220, 300:450], values[720:, 970:]):
        part[:] = random.integers(60, 200, part.shape)
    values[:140, :140] = 0
    return values


@pytest.mark.parametrize("layout", [{"tile": (48, 80)}, {"tile": (256, 256), "compression": "zlib"}])
def test_a_slide_is_its_tiles_of_tissue(glass, layout, tmp_path):
    pages(path := tmp_path / "a.svs", (glass, layout), (glass[::16, ::16], {}), (glass[::2, ::2], layout), **APERIO)
    scan = read(path)
    assert scan.slide.corners == ((128, 256), (128, 384), (622, 872))
    with ThreadPoolExecutor(3) as pool:
        for tile, (top, left) in zip(pool.map(scan.frame, range(3)), scan.slide.corners, strict=True):
            assert np.array_equal(tile, glass[top : top + 128, left : left + 128])
    coarse = read(path, level=1)
    assert (coarse.slide.size, coarse.slide.downsample, coarse.spacing) == ((375, 500), 2, (0.0005, 0.0005))
    assert np.array_equal(coarse.frame(0), glass[::2, ::2][:128, 128:256])
    with pytest.raises(ImageError, match="levels 0 to 1"):
        read(path, level=2)


def test_a_slide_past_the_limit_of_a_picture_is_read_in_little_memory(tmp_path):
    tissue = np.random.default_rng(0).integers(60, 200, (256, 256, 3), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for level, side in enumerate((16384, 4096, 1024)):
            tiles = (None if index else tissue for index in range((side // 256) ** 2))
            writer.write(
                tiles, shape=(side, side, 3), dtype="u1", tile=(256, 256), subfiletype=min(level, 1), metadata=None
            )
    tracemalloc.start()
    scan = read(tmp_path / "a.tif")
    assert np.array_equal(scan.frame(0)[:256, :256], tissue)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (scan.slide.size, peak < 30e6) == ((16384, 16384), True)
