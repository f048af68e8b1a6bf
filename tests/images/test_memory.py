"""Small files that ask for gigabytes, and large ones that come at once."""

import gzip
import io
import struct
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import tifffile
from helpers.scans import dataset, write
from PIL import Image
from pydicom import encaps, uid

from oddspot import ImageError
from oddspot.images.readers import budget
from oddspot.images.readers.dispatch import read


def gif(canvas, frames):
    """Each frame is one pixel at (left, top)."""
    head = b"GIF89a" + struct.pack("<HHBBB", canvas, canvas, 0x80, 0, 0) + b"\0\0\0\xff\xff\xff"
    pixels = (b"," + struct.pack("<4HB", *corner, 1, 1, 0) + b"\x02\x02\x44\x01\0" for corner in frames)
    return head + b"".join(pixels) + b";"


def tiff_of_bands(bands):
    tifffile.imwrite(
        buffer := io.BytesIO(),
        iter([zlib.compress(bytes(256 * 256 * bands))] * 256),
        shape=(4096, 4096, bands),
        dtype="u1",
        tile=(256, 256),
        compression="zlib",
        photometric="minisblack",
        planarconfig="contig",
    )
    return buffer.getvalue()


def nifti_header(shape):
    (header := nibabel.Nifti1Header()).set_data_shape(shape)
    return gzip.compress(header.binaryblock + bytes(100))


def npy_of(shape):
    np.save(buffer := io.BytesIO(), np.zeros(shape, np.uint8))
    return buffer.getvalue()


BOMBS = {
    "a GIF whose canvas grows": (lambda: gif(1, [(0, 0)] + [(9000 + n, 9000) for n in range(30)]), "differ in size"),
    "a GIF with a huge canvas": (lambda: gif(9000, [(0, 0)] * 20), "limit of 1.4 GB"),
    "a GIF of one-pixel frames": (lambda: gif(1, [(0, 0)] * 2000), "smaller than 16 x 16"),
    "a TIFF of 200 bands": (lambda: tiff_of_bands(200), "200 bands"),
    "a NIfTI of one-pixel frames": (lambda: nifti_header((1, 1, 1, 20_000)), "smaller than 16 x 16"),
    "a NIfTI of small frames": (lambda: nifti_header((16, 16, 16, 1200)), "limit of 1.4 GB"),
    "a gzipped NIfTI": (lambda: nifti_header((1200, 1200, 1200)), "limit of 1.4 GB"),
    "an array of five-pixel frames": (lambda: npy_of((20_000, 1, 5)), "smaller than 16 x 16"),
    "an NRRD": (lambda: b"NRRD0004\ntype: float\ndimension: 3\nsizes: 999 999 999\nencoding: gzip\n\n", "limit"),
    "a MetaImage": (
        lambda: b"NDims = 3\nDimSize = 999 999 999\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n",
        "limit",
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_would_take_gigabytes_is_refused_unread(name):
    make, cause = BOMBS[name]
    content = make()
    tracemalloc.start()
    with pytest.raises(ImageError, match=cause):
        read(content)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6


def test_a_dicom_stream_that_is_larger_than_its_header_says_is_not_decoded(tmp_path):
    Image.new("L", (8, 8)).save(buffer := io.BytesIO(), "JPEG")
    stream = buffer.getvalue().replace(b"\x08\0\x08\0\x08", b"\x08\xf0\0\xf0\0")
    header = dataset(np.zeros((8, 8), np.uint8), PixelData=encaps.encapsulate([stream]))
    header.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    with pytest.raises(ImageError, match="not of the header's size"):
        read(write(header, tmp_path / "a"))


@pytest.mark.parametrize("packing", ["gzip", "deflate"])
def test_a_dicom_file_is_not_inflated_without_end(packing, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", 10**6)
    header = dataset(np.zeros((8, 8), np.uint8), EncapsulatedDocument=bytes(3 * 10**6))
    if packing == "deflate":
        header.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    content = write(header, tmp_path / "a").read_bytes()
    with pytest.raises(ImageError, match="unpacks past the limit"):
        read(gzip.compress(content) if packing == "gzip" else content)


@pytest.fixture
def large(monkeypatch):
    """A file of which the budget has room for one."""
    monkeypatch.setattr(budget, "_ledger", budget._Ledger())
    monkeypatch.setattr(budget, "NEGLIGIBLE", 300_000)
    monkeypatch.setattr(budget, "BUDGET", 600_000)
    return npy_of((200, 200))


def test_a_large_input_waits_until_another_threads_scan_is_dropped(large):
    scan = read(large)
    with ThreadPoolExecutor(2) as pool:
        waiting = pool.submit(read, large)
        assert len(pool.submit(read, npy_of((20, 20))).result(timeout=10)) == 1
        with pytest.raises(TimeoutError):
            waiting.result(timeout=0.2)
        del scan
        assert len(waiting.result(timeout=10)) == 1


def test_threads_take_turns(large):
    alive, most, lock = set(), [], threading.Lock()

    def work(number):
        scan = read(large, (0, 100))
        with lock:
            alive.add(number)
            most.append(len(alive))
        scan.frame(0)
        threading.Event().wait(0.005)
        alive.discard(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert most == [1] * 12


def test_no_wait_is_for_ever(large, monkeypatch):
    kept = [read(large), read(large)]
    monkeypatch.setattr(budget, "PATIENCE_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as pool:
        kept.append(pool.submit(read, large).result(timeout=10))
    assert [len(scan) for scan in kept] == [1, 1, 1]


def test_a_failed_read_gives_its_share_back(large):
    with pytest.raises(ImageError) as kept:
        read(large[:-10])
    with ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(read, large).result(timeout=10)) == 1
    assert "cut off" in str(kept.value)
