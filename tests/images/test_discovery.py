import zipfile

import numpy as np
import pytest
from helpers.parts import saved
from helpers.scans import dataset, phantom, write, write_series
from pydicom import uid

from oddspot import ImageError, UsageError
from oddspot.images.readers.dispatch import read
from oddspot.sources.discovery import discover

PIXELS = np.zeros((8, 8), np.uint8)


def test_clutter_is_passed_over_and_no_image_is(tmp_path):
    wanted = ["a/same.png", "b/same.png", "b/деталь 1.PNG", "no-ending", "wrong.txt"]
    for name in wanted:
        saved(PIXELS, tmp_path / name, format="PNG")
    for name in ("Thumbs.db", ".DS_Store", "._same.png", "notes.txt", "broken.jpg"):
        (tmp_path / name).write_text("not a picture")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = discover([tmp_path])
    assert [source.paths[0].relative_to(tmp_path).as_posix() for source in found.sources] == sorted(
        [*wanted, "broken.jpg"]
    )
    assert found.passed_over == {"non-image file": 4}


def test_whatever_holds_pictures_gets_a_row_that_says_what_it_is(tmp_path):
    (tmp_path / "film").write_bytes(b"RIFF\0\0\0\0AVI LIST")
    (tmp_path / "layers.dat").write_bytes(b"8BPS\0\1")
    for name, member in (("photos.zip", "a.png"), ("notes.zip", "a.txt"), ("report.docx", "media/a.png")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "content")
    found = discover([tmp_path])
    assert found.passed_over == {"non-image file": 2}
    for source, cause in zip(found.sources, ("video", "save it as PNG", "unpack it"), strict=True):
        with pytest.raises(ImageError, match=cause):
            read(source)


def test_a_link_that_loops_costs_only_its_own_row(tmp_path):
    saved(PIXELS, tmp_path / "b.png")
    (tmp_path / "a.png").symlink_to("a.png")
    assert [source.paths[0].name for source in discover([tmp_path]).sources] == ["a.png", "b.png"]


def test_dicom_files_group_into_series_and_objects_with_no_picture_are_counted(tmp_path):
    write_series(phantom(slices=3), tmp_path)
    write_series(phantom(slices=4), tmp_path)
    write(dataset(PIXELS), tmp_path / "lone")
    report = dataset(PIXELS, SOPClassUID=uid.BasicTextSRStorage)
    del report.Rows, report.Columns, report.PixelData
    write(report, tmp_path / "report.dcm")
    found = discover([tmp_path])
    assert sorted(len(source.paths) for source in found.sources) == [1, 3, 4]
    assert found.passed_over == {"non-image DICOM object": 1}


def test_a_missing_path_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(UsageError, match="gone: no such file"):
        discover([tmp_path / "gone"])
    with pytest.raises(UsageError, match="no images"):
        discover([tmp_path])
