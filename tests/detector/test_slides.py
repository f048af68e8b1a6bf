import json

import cv2
import numpy as np
import pytest
import tifffile
from helpers.command import oddspot, rows_in
from helpers.scans import dataset, phantom, write
from PIL import Image

from oddspot import Detector, Outputs

# In pixels of level 0: a mark that lies across the border of two of level 1's tiles.
MARK = (1700, 700, 2400, 1300)


def slide(path, seed, mark=None, tissue=(2048, 6144)):
    """Level 1 is 3,072 pixels square: a row of three tiles of tissue, and glass below."""
    pixels = np.full((3072, 3072, 3), 240, np.uint8)
    cells = np.random.default_rng(seed).normal(0, 12, (tissue[0] // 64, tissue[1] // 64, 1)) + np.array([200, 120, 180])
    pixels[: tissue[0] // 2, : tissue[1] // 2] = cv2.resize(cells, (tissue[1] // 2, tissue[0] // 2))
    if mark:
        left, top, right, bottom = (edge // 2 for edge in mark)
        pixels[top:bottom, left:right] = np.indices((bottom - top, right - left)).sum(axis=0)[..., None] // 40 % 2 * 255
    with tifffile.TiffWriter(path) as writer:
        # Level 0 is never read, so its tiles are left out.
        unwritten = (None if index else pixels[:256, :256] for index in range(24**2))
        writer.write(unwritten, shape=(6144, 6144, 3), dtype="u1", tile=(256, 256), metadata=None)
        writer.write(pixels, tile=(256, 256), subfiletype=1, metadata=None)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("slides")
    good = [slide(root / f"{seed}.tif", seed) for seed in range(2)]
    assert oddspot("fit", *good, "-o", root / "m.oddspot", "--level", "1", "--preset", "fast").status == 0
    return root / "m.oddspot"


def test_tiles_and_regions_are_placed_in_the_slide(model, tmp_path):
    path, out = slide(tmp_path / "a.tif", 5, MARK), tmp_path / "out"
    assert oddspot("score", model, path, "--out", out, "--heatmaps", "--masks", "--maps", "--jsonl").status == 0
    assert [(row["kind"], row["box"], row["verdict"]) for row in rows_in(out)] == [
        ("tile", "0 0 2048 2048", "anomalous"),
        ("tile", "2048 0 4096 2048", "anomalous"),
        ("tile", "4096 0 6144 2048", "normal"),
        ("slide", "", "anomalous"),
    ]
    line = json.loads((out / "results.jsonl").read_text())
    assert line["findings"] == []
    # One region, though it lies in two tiles.
    ((left, top, right, bottom),) = (region["box"] for region in line["regions"])
    assert left <= MARK[0] and top <= MARK[1] and MARK[2] <= right <= 4096 and MARK[3] <= bottom <= 2048
    values = np.load(out / line["files"]["maps"])
    assert 2 * np.argwhere(values > 0.8 * values.max()).mean(axis=0) == pytest.approx((1000, 2050), abs=150)

    heatmaps, mask = out / line["files"]["heatmaps"], np.asarray(Image.open(out / line["files"]["masks"]))
    assert sorted(path.name for path in heatmaps.iterdir()) == ["00000.png", "00001.png", "overview.png"]
    assert Image.open(heatmaps / "overview.png").size == mask.shape == values.shape
    assert mask[500, 1024] and not mask[1024:].any()


def test_a_slide_with_one_tile_of_tissue_is_still_a_slide(model, tmp_path):
    result = Detector.load(model).predict(slide(tmp_path / "a.tif", 5, tissue=(2048, 2048)))
    assert (result.kind, result.verdict, result.regions, result.mask.any()) == ("slide", "normal", [], False)
    # The picture lies in a file until it is looked at.
    assert isinstance(result.slices[0].shown.picture.base, np.memmap)


def test_a_model_holds_a_bounded_share_of_a_slide(quick, tmp_path, monkeypatch):
    monkeypatch.setattr("oddspot.pipeline.reading.MOST_SLIDE_TILES", 2)
    assert len(quick(level=1).fit(slide(tmp_path / "a.tif", 0)).model.references[0].frames) == 2


def test_a_heatmap_has_true_proportions_and_a_mask_the_images_own_pixels(quick, tmp_path):
    path = write(dataset(phantom()[0], PixelSpacing=[3, 2]), tmp_path / "a.dcm")
    quick().fit(path).score(path, out := tmp_path / "out", outputs=Outputs(heatmaps=True, masks=True, report=False))
    assert [Image.open(*out.glob(f"{kind}/*.png")).size for kind in ("heatmaps", "masks")] == [(96, 144), (96, 96)]
