"""Images that are no path: bytes, open files and buffers that a camera refills."""

import io

import numpy as np
import pytest
from helpers.scans import dataset, nifti_of, phantom, write
from PIL import Image

from oddspot import ImageError
from oddspot.images.inputs import name_of, snapshot
from oddspot.images.readers.dispatch import is_bulky, read
from oddspot.sources.discovery import expand

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 30, 3), np.uint8)


def encoded():
    Image.fromarray(PIXELS).save(buffer := io.BytesIO(), "PNG")
    return buffer


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, io.BytesIO])
def test_encoded_content_is_one_image(kind):
    (item,) = expand(kind(encoded().getvalue()))
    assert not is_bulky(item)
    assert np.array_equal(read(item).frame(0), PIXELS)


def test_scans_are_read_from_bytes_too(tmp_path):
    volume = phantom(slices=2)
    assert np.array_equal(read(write(dataset(volume[0]), tmp_path / "a").read_bytes()).frame(0), volume[0])
    assert np.array_equal(read(nifti_of(volume).to_bytes()).frame(1), volume[1])


def test_a_snapshot_outlives_its_file_and_keeps_its_name(tmp_path):
    (path := tmp_path / "a.png").write_bytes(encoded().getvalue())
    with path.open("rb") as stream:
        taken = snapshot(stream)
    assert name_of(taken) == str(path)
    assert np.array_equal(read(taken).frame(0), PIXELS)


def test_a_snapshot_is_not_changed_by_refilling():
    array, image, content, buffer = PIXELS.copy(), Image.fromarray(PIXELS), bytearray(encoded().getvalue()), encoded()
    taken = [snapshot(item) for item in (array, image, content, buffer)]
    array[:] = 0
    image.paste((0, 0, 0), (0, 0, 30, 40))
    content.clear()
    buffer.truncate(0)
    assert all(np.array_equal(read(item).frame(0), PIXELS) for item in taken)


def test_what_cannot_be_captured_fails_when_it_is_read():
    (closed := encoded()).close()
    cut = Image.open(io.BytesIO(encoded().getvalue()[:200]))
    for item, cause in ((closed, "closed"), (cut, "truncated"), (io.StringIO("text"), "'rb'")):
        taken = snapshot(item)
        with pytest.raises(ImageError, match=cause):
            read(taken)
