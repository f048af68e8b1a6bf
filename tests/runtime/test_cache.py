"""The graph cache, on a small package of its own."""

import importlib
import sys
import time
import zipfile

import numpy as np
import pytest

from oddspot.runtime import Blueprint, cache
from oddspot.runtime.openvino_graph import OpenVinoGraph

VALUES = {"values": np.ones((2, 3), np.float32)}
FILES = {
    "__init__.py": "",
    "unrelated.py": "class Note: ...\nPAGES = 1\ndef report(): return 1",
    "units.py": "UNIT = 1",
    "numbers.py": "from toy.units import UNIT\nGAIN = 2 * UNIT",
    "offsets.py": "OFFSET = 1",
    "base.py": "from torch import nn\nclass Base(nn.Module):\n    weight = 1",
    "cues/__init__.py": "from .shift import shifted",
    "cues/shift.py": "from toy import offsets\ndef shifted(values): return values + offsets.OFFSET",
    "module.py": """
from toy.base import Base
from toy.cues import shifted
from toy.numbers import GAIN as FACTOR
from toy.unrelated import PAGES, Note, report

class Scorer(Base):
    note: Note

    def forward(self, inputs):
        return {"score": shifted(inputs["values"]) * FACTOR * self.weight}

    def describe(self):
        return report() + PAGES
""",
}


class Toy:
    """Each `score` is as a new process would give it."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.conversions = folder, monkeypatch, 0

    def edit(self, name, old, new):
        (self.folder / name).write_text((self.folder / name).read_text().replace(old, new))

    def blueprint(self):
        self.conversions += 1
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        return Blueprint(importlib.import_module("toy.module").Scorer(), VALUES)

    def score(self, started=None):
        self.monkeypatch.setattr(cache, "STARTED", started or time.time())
        return OpenVinoGraph("toy", self.blueprint, "f32").run(self.blueprint, VALUES)["score"][0, 0]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / "toy" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "toy")
    monkeypatch.setenv("ODDSPOT_CACHE", str(tmp_path / "cache"))
    return Toy(tmp_path / "toy", monkeypatch)


def cached_files(toy):
    """The list of source files, the converted graph and the compiled one."""
    [folder] = toy.folder.parent.glob("cache/graphs/*/*")
    return {"list": folder / "source.txt"} | {zipfile.ZipFile(one).namelist()[0]: one for one in folder.glob("*.zip")}


@pytest.mark.parametrize(
    ("file", "old", "new", "score"),
    [
        ("module.py", "* FACTOR", "+ 3 * FACTOR", 8),
        ("cues/shift.py", "values +", "values -", 0),
        ("numbers.py", "2", "3", 6),
        ("units.py", "1", "5", 20),
        ("offsets.py", "1", "2", 6),
        ("base.py", "1", "7", 28),
    ],
)
def test_a_change_to_what_was_traced_converts_again_and_both_versions_stay_cached(toy, file, old, new, score):
    assert toy.score() == 4
    toy.edit(file, old, new)
    assert toy.score() == score
    (toy.folder / file).write_text(FILES[file])
    assert (toy.score(), toy.conversions) == (4, 2)


def test_a_change_to_a_file_that_was_imported_but_not_used_costs_no_conversion(toy):
    toy.score()
    toy.edit("unrelated.py", "1", "2")
    (toy.folder / "cues/new.py").write_text("")
    assert (toy.score(), toy.conversions) == (4, 1)


def test_a_graph_is_not_filed_under_source_that_changed_after_the_process_started(toy):
    assert toy.score(started=time.time() - 60) == 4
    assert not list(toy.folder.parent.glob("cache/**/*.zip"))


def test_the_converted_graph_is_not_read_when_the_compiled_one_is_cached(toy):
    toy.score()
    cached_files(toy)["graph.xml"].unlink()
    assert (toy.score(), toy.conversions) == (4, 1)


def one_bit_flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [one_bit_flipped, lambda content: content[:-30], lambda content: bytes(len(content))]
)
def test_a_damaged_file_is_repaired(toy, damage):
    toy.score()
    files = cached_files(toy)
    for names, conversions in ((["compiled"], 1), (["compiled", "graph.xml"], 2), (["list"], 3)):
        damaged = {files[name]: damage(files[name].read_bytes()) for name in names}
        for file, content in damaged.items():
            file.write_bytes(content)
        assert (toy.score(), toy.score(), toy.conversions) == (4, 4, conversions)
        assert all(file.read_bytes() != content for file, content in damaged.items())


def test_a_whole_file_of_another_graph_is_not_taken(toy):
    toy.score()
    compiled = cached_files(toy)["compiled"]
    toy.edit("numbers.py", "2", "3")
    toy.score()
    for other in set(compiled.parent.parent.glob(f"*/{compiled.name}")) - {compiled}:
        other.write_bytes(compiled.read_bytes())
    assert toy.score() == 6


def test_a_cache_that_cannot_be_written_costs_one_conversion(toy):
    (toy.folder.parent / "cache").write_text("a file in the way")
    assert (toy.score(), toy.conversions) == (4, 1)
