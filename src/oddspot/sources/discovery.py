"""Files and folders to the list of inputs. Each file is an input, a part of one, or counted."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.images.inputs import Encoded, Input, Source, is_open_file
from oddspot.images.readers.files import File
from oddspot.images.readers.formats import Format, sniff

# Marks the folders of pictures that oddspot wrote, so that no later run reads them back in.
OUTPUT_MARKER = ".oddspot-output"
NOT_AN_IMAGE = "non-image file"

DICOM_ENDINGS = (".dcm", ".dicom", ".ima", ".dcm.gz")
# A file with one of these endings may hold pictures, so it gets a row even when it cannot be read.
IMAGE_ENDINGS = (
    *DICOM_ENDINGS, ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif", ".jp2",
    ".j2k", ".pgm", ".ppm", ".pbm", ".nii", ".nii.gz", ".heic", ".heif", ".jxl", ".exr", ".tga", ".pcx", ".psd", ".raw",
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".nrrd", ".nhdr", ".mha", ".mhd", ".img", ".mgz",
    ".mgh", ".mnc", ".par", ".svs", ".ndpi", ".mrxs", ".vsi", ".czi", ".nd2", ".lif", ".fits", ".mrc", ".npy", ".npz",
    ".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts",
    ".tar", ".tar.gz", ".tgz", ".7z", ".rar",
)  # fmt: skip
# The formats whose header may keep its voxels in a second file, and the reader that knows its name.
DETACHED: dict[Format, str] = {"analyze": "nifti", "nrrd": "nrrd", "metaimage": "metaimage"}


@dataclass(frozen=True)
class Found:
    """The inputs, and how many files of each kind are none. A kind is a noun whose plural ends in "s"."""

    sources: list[Source]
    passed_over: Counter[str] = field(default_factory=Counter)


def _walk(folder: Path, seen: set[str], passed_over: Counter[str]) -> Iterator[Path]:
    """Files in depth, by name. A folder that cannot be listed is given itself, as is a link that leads nowhere."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        path = folder / entry.name
        # DirEntry.is_dir raises for a link that loops.
        if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
            if entry.name.startswith("._") or not (entry.is_symlink() or entry.is_file()):
                passed_over[NOT_AN_IMAGE] += 1
            else:
                yield path
        elif entry.name.startswith("."):
            passed_over["hidden folder"] += 1
        elif os.path.lexists(path / OUTPUT_MARKER):
            passed_over["output folder"] += 1
        else:
            yield from _walk(path, seen, passed_over)


class _Sorter:
    """Takes files one by one. DICOM files wait until all are known, as a series has many."""

    def __init__(self) -> None:
        self.passed_over: Counter[str] = Counter()
        self.sources: list[Source] = []
        self.dicom: dict[object, list[File]] = defaultdict(list)
        self._empty: list[File] = []
        self._others: set[Path] = set()
        self._order: dict[Path, int] = {}

    def add(self, path: Path, *, is_named: bool) -> bool:
        """Whether the file may hold pictures."""
        self._order.setdefault(path, len(self._order))
        name = path.name.lower()
        try:
            file = File.at(path)
            file.open_stored().close()
        except Exception:  # Reading it gives the cause, in its own row.
            self.sources.append(Source((path,), str(path)))
            return True
        kind: Format = "other"
        with suppress(Exception):
            kind = sniff(file)
        if kind == "dicom" or (kind == "other" and name.endswith(DICOM_ENDINGS)):
            self.dicom[path.parent].append(file)
        elif kind in DETACHED:
            self.sources.append(Source((path, *_data_file(file, kind)), str(path)))
        # Documents and spreadsheets are ZIP archives too, and their pictures are not the user's images.
        elif name.endswith(".zip") or (kind == "zip" and (is_named or not path.suffix)):
            return self._add_archive(file, path, is_named=is_named)
        elif kind not in ("other", "zip") or is_named or name.endswith(IMAGE_ENDINGS):
            self.sources.append(Source((path,), str(path)))
        else:
            self._others.add(path)
            self._empty += [file] if file.size == 0 and not name.startswith(".") else []
            return False
        return True

    def _add_archive(self, archive: File, path: Path, *, is_named: bool) -> bool:
        from oddspot.images.readers.dicom import dicom_in

        try:
            folders, others = dicom_in(archive)
            pictures = [one for one in others if "/._" not in one.label and one.label.lower().endswith(IMAGE_ENDINGS)]
        except Exception:  # Reading it gives the cause, in its own row.
            self.sources.append(Source((path,), str(path)))
            return True
        if folders:
            self.dicom.update({(path, index): files for index, files in enumerate(folders)})
            self.sources += [Source((path,), one.label, members=(one.member or "",)) for one in pictures]
            self.passed_over[NOT_AN_IMAGE] += len(others) - len(pictures)
        elif pictures or is_named:
            self.sources.append(Source((path,), str(path)))
        else:
            self._others.add(path)
        return bool(folders or pictures or is_named)

    def _dicom_sources(self) -> Iterator[Source]:
        from oddspot.images.readers.dicom_series import sort_files, without_side_pictures

        # A copy that failed leaves an empty file, which only its name shows to be a slice.
        for file in self._empty:
            if file.path and any(_is_named_like(file, other) for other in self.dicom.get(file.path.parent, ())):
                self.dicom[file.path.parent].append(file)
                self._others.discard(file.path)
        groups = []
        for files in self.dicom.values():
            found = sort_files(files)
            groups += found.groups
            self.passed_over += found.passed_over
        groups = without_side_pictures(groups, self.passed_over)
        in_file = Counter(group.files[0].path for group in groups)
        for group in groups:
            first, paths = group.files[0], tuple(dict.fromkeys(file.path for file in group.files if file.path))
            name = first.label if in_file[first.path] > 1 else str(first.path)
            name += "" if group.part is None else f"#{group.part + 1}"
            members = tuple(file.member for file in group.files if file.member)
            yield Source(
                paths if members else tuple(file.path for file in group.files if file.path),
                name,
                (),
                members,
                group.part,
                group.problem,
            )

    def found(self) -> Found:
        """In the order in which the files were added."""
        parts = {path for source in self.sources for path in source.paths[1:]}
        sources = [source for source in self.sources if source.paths[0] not in parts]
        sources += self._dicom_sources() if self.dicom else []
        sources.sort(key=lambda source: min(self._order.get(path, len(self._order)) for path in source.paths))
        return Found(sources, self.passed_over + Counter({NOT_AN_IMAGE: len(self._others - parts)}))


def _is_named_like(file: File, other: File) -> bool:
    return len(file.label) == len(other.label) and Path(file.label).suffix == Path(other.label).suffix


def _data_file(header: File, kind: Format) -> list[Path]:
    with suppress(Exception):  # Reading it gives the cause, in its own row.
        if data := import_module(f"oddspot.images.readers.{DETACHED[kind]}").data_file(header):
            return [data.path]
    return []


def discover(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """The inputs among these files and in these folders.

    A file that is named is an input whatever it holds, unless it is DICOM: that is sorted as it would be in a folder.
    A missing path or a folder with no image is an error.
    """
    sorter = _Sorter()
    for given in map(Path, paths):
        if not given.exists():
            raise UsageError(f"{given}: no such file or folder")
        files = _walk(given, set(), sorter.passed_over) if given.is_dir() else [given]
        if not sum(sorter.add(path, is_named=path == given) for path in files):
            raise UsageError(f"{given}: no images in this folder")
    if not (found := sorter.found()).sources:
        kinds = (f"{count} {kind}{'s' * (count != 1)}" for kind, count in found.passed_over.items())
        raise UsageError(f"no images: found only {', '.join(kinds) or 'nothing'}")
    return found


def expand(items: Input | Iterable[Input]) -> Iterator[Input]:
    """One input or many, with each folder and ZIP archive replaced by what it holds.

    Takes items only as it needs them.
    """
    is_one = isinstance(items, str | os.PathLike | Encoded) or is_open_file(items) or not isinstance(items, Iterable)
    # A four-dimensional array is a batch of images.
    for item in [items] if is_one or getattr(items, "ndim", 4) != 4 else items:  # type: ignore[union-attr]
        path = os.fspath(item) if isinstance(item, str | os.PathLike) else ""
        if os.path.isdir(path) or (path.lower().endswith(".zip") and os.path.isfile(path)):  # noqa: PTH112, PTH113
            yield from discover([path]).sources
        else:
            yield item  # type: ignore[misc]
