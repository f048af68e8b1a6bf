"""Labelled sets as they are downloaded: MVTec AD and LOCO, PCB-Bank, VisA and BMAD."""

import csv
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.resize import Size
from oddspot.sources.discovery import discover

DEEPEST = 4
VISA_SPLIT = "split_csv/1cls.csv"
VISA_COLUMNS = ("object", "split", "label", "image", "mask")


@dataclass(frozen=True)
class Layout:
    """Folders below a set's root. `{}` stands for `good` or a finding."""

    train: str
    test: str
    masks: tuple[str, ...]


LAYOUTS = (
    Layout("train/good", "test/{}/img", ("test/{}/label", "test/{}/anomaly_mask")),  # BMAD brain
    Layout("train/good", "test/img/{}", ("test/label/{}",)),  # BMAD liver
    Layout("Train/train/good", "Test/test/{}", ("Test/test_label/{}",)),  # BMAD RESC
    Layout("train/good", "test/{}", ("ground_truth/{}",)),  # MVTec, PCB-Bank and the rest of BMAD
)


@dataclass(frozen=True)
class Case:
    image: Path
    is_bad: bool
    masks: tuple[Path, ...] = ()

    def mask(self, size: Size) -> np.ndarray | None:
        """VisA's masks hold small class numbers, so the cut is low unless a mask uses the whole range."""
        union = None
        for path in self.masks:
            try:
                values = read(path).frame(0)
            except ImageError as error:
                raise ImageError(f"{path}: {error}") from error
            values = values.max(axis=2) if values.ndim == 3 else values
            marked = (values > (127 if values.max() > 127 else 0)).astype(np.uint8)
            marked = cv2.resize(marked, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
            union = marked if union is None else union | marked
        return union


@dataclass(frozen=True)
class LabelledSet:
    name: str
    good: list[Path]
    cases: list[Case]

    @property
    def has_masks(self) -> bool:
        return any(case.masks for case in self.cases)

    def fingerprint(self) -> str:
        """The same wherever the set is kept and whatever its folder is called."""
        return hashlib.sha256(self.cases[0].image.read_bytes()).hexdigest()


def _images(folder: Path) -> list[Path]:
    """Each slice of a DICOM series counts alone. A header's data file is no image of its own."""
    paths = {path for source in discover([folder]).sources for path in source.paths}
    headers = {path for path in paths if path.suffix in (".hdr", ".mhd", ".nhdr")}
    stems = {path.with_suffix("") for path in headers}
    return sorted(headers | {path for path in paths if path.with_name(path.name.partition(".")[0]) not in stems})


def _masks_by_image(folders: list[Path]) -> dict[str, list[Path]]:
    """A mask has its image's name, perhaps with `_mask`. MVTec LOCO has a folder of masks for each image."""
    masks = defaultdict(list)
    for folder in folders:
        for path in _images(folder) if folder.is_dir() and any(folder.iterdir()) else []:
            masks[path.stem.removesuffix("_mask") if path.parent == folder else path.parent.name].append(path)
    return masks


def _folder_set(root: Path, name: str, layout: Layout) -> LabelledSet:
    cases = []
    place = Path(layout.test).parts.index("{}")
    for folder in sorted(root.glob(layout.test.format("*"))):
        finding = folder.relative_to(root).parts[place]
        if folder.is_dir() and not finding.startswith(".") and any(folder.iterdir()):
            is_bad = finding != "good"
            masks = _masks_by_image([root / pattern.format(finding) for pattern in layout.masks if is_bad])
            cases += [Case(image, is_bad, tuple(masks[image.stem])) for image in _images(folder)]
    return LabelledSet(name, _images(root / layout.train), cases)


def _visa_rows(text: str) -> Iterator[dict[str, str]]:
    """A spreadsheet may have changed the separator, and added a title, blank rows, padding or capitals."""
    for separator in ",;\t|":
        table = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in table]
        for start, row in enumerate(rows):
            if set(VISA_COLUMNS) <= set(names := [cell.lower() for cell in row]):
                for cells in rows[start + 1 :]:
                    if any(cells) and cells != row:
                        named = dict(zip(names, cells + [""] * len(names), strict=False))
                        paths = {name: named[name].replace("\\", "/") for name in ("image", "mask")}
                        yield named | paths | {name: named[name].lower() for name in ("split", "label")}
                return
    raise ValueError("no row names those columns")


def _visa_sets(root: Path) -> Iterator[LabelledSet]:
    sets: dict[str, LabelledSet] = {}
    try:
        for row in _visa_rows((root / VISA_SPLIT).read_text(encoding="utf-8-sig")):
            if row["split"] not in ("train", "test") or row["label"] not in ("normal", "anomaly"):
                raise ValueError(f"a row has split {row['split']!r} and label {row['label']!r}")
            one = sets.setdefault(row["object"], LabelledSet(row["object"], [], []))
            if row["split"] == "test":
                masks = (root / row["mask"],) if row["mask"] else ()
                one.cases.append(Case(root / row["image"], row["label"] == "anomaly", masks))
            elif row["label"] == "normal":
                one.good.append(root / row["image"])
    except (ValueError, csv.Error) as error:
        columns = f"UTF-8 with the columns {', '.join(VISA_COLUMNS)}"
        raise UsageError(f"{root / VISA_SPLIT} is not VisA's table, {columns}: {error}") from error
    for one in sets.values():
        yield LabelledSet(one.name, sorted(one.good), one.cases)


def _search(folder: Path, root: Path, depth: int) -> Iterator[LabelledSet]:
    if (folder / VISA_SPLIT).is_file():
        yield from _visa_sets(folder)
        return
    for layout in LAYOUTS:
        if (folder / layout.train).is_dir() and (folder / layout.test.format("good")).is_dir():
            yield _folder_set(
                folder, root.resolve().name if folder == root else folder.relative_to(root).as_posix(), layout
            )
            return
    for child in sorted(folder.iterdir()) if depth < DEEPEST else []:
        if child.is_dir():
            yield from _search(child, root, depth + 1)


def find_sets(root: Path) -> list[LabelledSet]:
    """One set, or every set below a folder."""
    if not root.is_dir():
        raise UsageError(f"{root}: no such folder")
    if not (sets := list(_search(root, root, 0))):
        raise UsageError(f"{root} holds no labelled set; one has train/good, test/good and test/<finding>")
    for one in sets:
        if not one.good or len({case.is_bad for case in one.cases}) < 2:
            raise UsageError(f"{one.name} needs good training images, and both good and bad test images")
    return sets
