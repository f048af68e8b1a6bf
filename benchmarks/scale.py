"""Time and peak memory of the commands as inputs grow. Each line is one new process, on files made here."""

import argparse
import csv
import json
import os
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from common import ODDSPOT, files_in, machine, process
from PIL import Image

from oddspot.demo.parts import draw_part


def run(label, *words, count=None):
    taken, megabytes = process(*ODDSPOT, *words)
    each = f"{1000 * taken / count:7.1f} ms each" if count else ""
    print(f"{label:<52} {taken:7.2f} s {megabytes:6.0f} MB {each}", flush=True)


def parts(folder, count, side=280):
    """Each is shifted a little, so that none is a copy of another."""
    folder.mkdir(exist_ok=True)
    drawn = [np.asarray(Image.fromarray(draw_part(seed)).resize((side, side))) for seed in range(min(count, 20))]
    for number in range(count):
        shifted = np.roll(drawn[number % 20], (number // 20 % 16, number // 320), (0, 1))
        Image.fromarray(shifted).save(folder / f"{number:05}.jpg")
    return folder


def links(source, folder, count):
    folder.mkdir()
    files = files_in(source)
    for number in range(count):
        os.link(files[number % len(files)], folder / f"{number:05}.jpg")
    return folder


def fitted(root, *words):
    process(*ODDSPOT, "fit", parts(root / "good", 4), "-o", model := root / "m.oddspot", *words)
    process(*ODDSPOT, "score", model, root / "good", "--out", root / "out")
    return model


def start(root):
    model, one = fitted(root), root / "good/00000.jpg"
    process(*ODDSPOT, "score", model, one, "--out", root / "out")
    run("--help", "--help")
    run("score, 1 image", "score", model, one, "--out", root / "out")
    run("add, 1 image to 4", "add", model, parts(root / "more", 5) / "00004.jpg")
    run("export", "export", model, "-o", root / "m.onnx")


def batches(root):
    model, source, out = fitted(root), parts(root / "parts", 100), ("--out", root / "out")
    run("score, 100 images", "score", model, source, *out, count=100)
    run("score, 100 images, --no-report", "score", model, source, *out, "--no-report", count=100)
    run("score, 100 images, --together", "score", model, source, *out, "--together", count=100)
    run("score, 5,000 images", "score", model, links(source, root / "many", 5000), *out, count=5000)


def archive(root):
    """With a tiny picture, so that what grows with the number of files is not hidden behind the encoder."""
    model, source = fitted(root, "--set", "cells=4"), parts(root / "parts", 20, 28)
    for count in (5000, 50_000):
        folder = links(source, root / str(count), count)
        run(f"score, {count:,} files at 4 patches", "score", model, folder, "--out", root / "out", count=count)
    print(f"  report.html: {(root / 'out/report.html').stat().st_size / 2**20:.0f} MB")


def references(root):
    queries, model = parts(root / "queries", 300), fitted(root)
    score = ("score", model, queries, "--out", root / "out", "--no-report")
    run("score, 300 images, 4 references", *score, count=300)
    run("fit, 1,000 references", "fit", parts(root / "many", 1000), "-o", model)
    run("score, 300 images, 1,000 references", *score, count=300)


def large_images(root):
    model = fitted(root)
    for side in (5000, 10_000):
        Image.fromarray(draw_part(9)).resize((side, side)).save(root / "large.png", compress_level=1)
        run(
            f"score, one PNG of {side**2 // 10**6} megapixels",
            "score",
            model,
            root / "large.png",
            "--out",
            root / "out",
        )


def tiles(root):
    for name in ("a", "b", "good", "marked"):
        sheet = np.random.default_rng(list(name.encode())).normal(150, 5, (2000, 8000)).astype(np.uint8)
        if name == "marked":
            sheet[994:1006, 3994:4006] = 90
        Image.fromarray(sheet).save(root / f"{name}.bmp")
    model, out = root / "m.oddspot", root / "out"
    run(
        "fit, 2 of 8000 x 2000, --smallest-defect 12",
        "fit",
        root / "a.bmp",
        root / "b.bmp",
        "-o",
        model,
        "--smallest-defect",
        12,
    )
    run(
        "score, 2 of 8000 x 2000",
        "score",
        model,
        root / "good.bmp",
        root / "marked.bmp",
        "--out",
        out,
        "--jsonl",
        count=2,
    )
    for row in map(json.loads, (out / "results.jsonl").read_text().splitlines()):
        print(f"  {Path(row['path']).name}: {row['verdict']}", *(region["box"] for region in row["regions"]))


def volumes(root):
    header = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/CT_small.dcm")
    plane = np.kron(header.pixel_array, np.ones((4, 4), np.int16))
    header.set_pixel_data(plane, "MONOCHROME2", 16)
    for count in (4, 100, 1000):
        (root / str(count)).mkdir()
        for number in range(count):
            header.ImagePositionPatient, header.PixelData = [0, 0, number], np.roll(plane, number % 9, 1).tobytes()
            header.save_as(root / f"{count}/{number}")
    nibabel.save(nibabel.Nifti1Image(np.dstack([plane.T - 1024] * 100), np.diag([-1, -1, 3, 1])), root / "a.nii.gz")
    process(*ODDSPOT, "fit", root / "4", "-o", model := root / "m.oddspot")
    for label, name, count in (("DICOM", "100", 100), ("DICOM", "1000", 1000), ("NIfTI", "a.nii.gz", 100)):
        words = ("score", model, root / name, "--out", root / "out")
        run(f"score, {label}, {count:,} slices of 512 x 512", *words, count=count)
    with (root / "out/results.csv").open() as table:
        assert len(list(csv.DictReader(table))) == 101


def tsc(_):
    code = (
        "import numpy as np; from oddspot.calibration.tsc import self_calibrate; random = np.random.default_rng(0);"
        "self_calibrate(random.random(100_000), random.standard_normal((100_000, 384), 'f'))"
    )
    print("{:<52} {:7.2f} s {:6.0f} MB".format("TSC, 100,000 scores", *process(sys.executable, "-c", code)))


if __name__ == "__main__":
    every = {one.__name__: one for one in (start, batches, archive, references, large_images, tiles, volumes, tsc)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=every, help=f"any of {', '.join(every)}")
    print(machine())
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as scratch:
            every[name](Path(scratch))
