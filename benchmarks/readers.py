"""Each reader beside the bare library call, and the peak memory of awkward inputs.

    python benchmarks/readers.py time
    python benchmarks/readers.py memory

Times are CPU time, the least of several interleaved runs. The bare call gives the stored values in their units, and
nothing else: `read` also checks the header, places the slices and finds the scale.
"""

import gzip
import io
import shutil
import struct
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import cv2
import imagecodecs
import nibabel
import nrrd
import numpy as np
import pydicom
import tifffile
from common import machine, process
from PIL import Image
from pydicom import uid

from oddspot.images.readers.dispatch import read
from oddspot.sources.discovery import discover

RANDOM = np.random.default_rng(0)
PICTURES = {"small": (480, 640), "large": (3000, 4000)}
VOLUMES = {"small": (20, 128, 128), "large": (200, 512, 512)}


def photo(height, width):
    smooth = cv2.resize(RANDOM.integers(0, 240, (height // 40, width // 40, 3), np.uint8), (width, height))
    return smooth + RANDOM.integers(0, 6, smooth.shape, np.uint8)


def ct(slices, rows, columns):
    inside = np.hypot(*np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]) < 0.8
    return (1000 * inside).astype(np.uint16) + RANDOM.integers(0, 30, (slices, rows, columns), np.uint16)


def write_dicom(path, values, depth=0, encode=None, syntax=uid.ExplicitVRLittleEndian):
    header = pydicom.Dataset()
    header.set_pixel_data(values, "MONOCHROME2", 16)
    header.SOPClassUID, header.SeriesInstanceUID, header.Modality = uid.CTImageStorage, "1.2.3", "CT"
    header.ImagePositionPatient, header.ImageOrientationPatient = [0, 0, depth], [1, 0, 0, 0, 1, 0]
    header.RescaleSlope, header.RescaleIntercept, header.WindowCenter, header.WindowWidth = 1, -1024, 40, 400
    if encode:
        header.PixelData = pydicom.encaps.encapsulate([bytes(encode(values))])
    header.file_meta.TransferSyntaxUID = syntax
    header.save_as(path, enforce_file_format=True)


def with_pydicom(file):
    header = pydicom.dcmread(file)
    return pydicom.pixels.apply_modality_lut(header.pixel_array, header)


def with_pillow(path):
    return np.asarray(Image.open(path))


def with_nibabel(path):
    return np.asarray(nibabel.load(path, mmap=False).dataobj)


def cases(folder, size):
    """A name, the input for `read`, and the bare call."""
    colour, volume = photo(*PICTURES[size]), ct(*VOLUMES[size])
    for name, bare in (("png", with_pillow), ("jpg", with_pillow), ("bmp", with_pillow), ("tif", tifffile.imread)):
        Image.fromarray(colour).save(path := folder / f"a.{name}", compress_level=1)
        yield name, path, lambda bare=bare, path=path: bare(path)
    np.save(path := folder / "a.npy", colour)
    yield "npy", path, lambda: np.load(path)
    tifffile.imwrite(path := folder / "stack.tif", volume, compression="zlib", compressionargs={"level": 1})
    yield "tif stack, deflated", path, lambda: tifffile.imread(path, maxworkers=1)

    radiograph = ct(1, *PICTURES[size])[0]
    write_dicom(path := folder / "a.dcm", radiograph)
    yield "DICOM", path, lambda: with_pydicom(path)
    write_dicom(path, radiograph, 0, lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"), uid.JPEG2000)
    yield "DICOM, JPEG 2000", path, lambda: with_pydicom(path)
    (series := folder / "series").mkdir()
    for index, values in enumerate(volume):
        write_dicom(series / f"{index}.dcm", values, 2 * index)
    (source,) = discover([series]).sources
    yield "DICOM series", source, lambda: np.stack([with_pydicom(path) for path in source.paths])
    (zipped,) = discover([shutil.make_archive(series, "zip", series)]).sources
    with zipfile.ZipFile(zipped.paths[0]) as archive:
        yield (
            "DICOM series, zipped",
            zipped,
            lambda: np.stack([with_pydicom(io.BytesIO(archive.read(name))) for name in zipped.members]),
        )

    voxels = (volume.view(np.int16) - 1024).T
    for name in ("nii", "nii.gz", "mgz", "hdr"):
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), path := folder / f"a.{name}")
        yield name, path, lambda: with_nibabel(path)
    nrrd.write(str(path := folder / "a.nrrd"), voxels, compression_level=1)
    yield "nrrd, gzipped", path, lambda: nrrd.read(str(path))
    head = "NDims = 3\nDimSize = {} {} {}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n".format(*voxels.shape)
    (path := folder / "a.mha").write_bytes(head.encode() + voxels.tobytes("F"))
    yield "mha, beside np.fromfile", path, lambda: np.fromfile(path, np.int16, offset=len(head))


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def time_readers(root):
    print("| Input | Size | read, ms | Library, ms | Ratio |\n| --- | --- | --- | --- | --- |")
    for size, runs in (("small", 15), ("large", 3)):
        (folder := root / size).mkdir()
        for name, item, bare in cases(folder, size):
            pairs = [(cpu_seconds(lambda item=item: read(item)), cpu_seconds(bare)) for _ in range(runs)]
            ours, theirs = 1000 * np.min(pairs, axis=0)
            print(f"| {name} | {size} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


# Every frame is read and shrunk on four threads, in a process that may not map more than 2 GB.
READ_ALL = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from oddspot import ImageError
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.resize import resize
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
def shrunk(path):
    try:
        scan = read(path)
    except ImageError as error:
        assert not isinstance(error.__cause__, MemoryError)
        return str(error)
    return f"frames read: {len([resize(scan.frame(index), (280, 280)) for index in range(len(scan))])}"
outcomes = list(ThreadPoolExecutor(4).map(shrunk, sys.argv[2:]))
open(sys.argv[1], "w").write(outcomes[0])
"""


def write_slide(path, side=40_960):
    """A pyramid of JPEG tiles, with tissue on the middle quarter of the glass."""
    glass, tissue = (imagecodecs.jpeg8_encode(one) for one in (np.full((256, 256, 3), 240, np.uint8), photo(256, 256)))
    with tifffile.TiffWriter(path) as writer:
        for level in (side, side // 4, side // 16):
            middle = [0.25 <= (index + 0.5) / (level // 256) < 0.75 for index in range(level // 256)]
            tiles = (tissue if row and column else glass for row in middle for column in middle)
            options = {"tile": (256, 256), "compression": "jpeg", "metadata": None, "subfiletype": int(level < side)}
            writer.write(tiles, shape=(level, level, 3), dtype="u1", **options)


def awkward_inputs(root):
    for mode, ending in (("RGB", "png"), ("RGBA", "png"), ("P", "png"), ("RGB", "jpg")):
        Image.new(mode, (13_000, 13_000)).save(path := root / f"{mode}.{ending}", compress_level=1)
        yield f"4 x {mode} {ending}, 169 megapixels", [path] * 4
    frames = (b"," + struct.pack("<4HB", 400 * n, 400 * n, 1, 1, 0) + b"\2\2\x44\1\0" for n in range(32))
    (path := root / "a.gif").write_bytes(b"GIF89a\1\0\1\0\x80\0\0" + bytes(6) + b"".join(frames) + b";")
    yield "GIF whose canvas grows", [path]
    tiles = iter([imagecodecs.zlib_encode(bytes(256 * 256 * 200))] * 256)
    options = {"tile": (256, 256), "compression": "zlib", "photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(path := root / "bands.tif", tiles, shape=(4096, 4096, 200), dtype="u1", **options)
    yield "TIFF of 200 bands", [path]
    tifffile.imwrite(
        path := root / "pixels.tif", np.zeros((20_000, 1, 1), np.uint8), photometric="minisblack", metadata=None
    )
    yield "20,000 frames of one pixel", [path]
    (header := nibabel.Nifti1Header()).set_data_shape((1200, 1200, 1200))
    (path := root / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(10**7)))
    yield "NIfTI that promises 7 GB", [path]
    write_slide(path := root / "slide.tif")
    yield "Slide of 1,680 megapixels", [path]


def measure_memory(root):
    print("| Input | Peak, MB | Outcome |\n| --- | --- | --- |")
    for name, paths in awkward_inputs(root):
        _, megabytes = process(sys.executable, "-c", READ_ALL, root / "outcome", *paths)
        print(f"| {name} | {megabytes:.0f} | {(root / 'outcome').read_text()} |", flush=True)


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        {"time": time_readers, "memory": measure_memory}[sys.argv[1]](Path(scratch))
