"""Bad examples as users keep them: in a folder for each type of defect, perhaps with masks in another."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.images.inputs import Input, Source, snapshot
from oddspot.sources.discovery import discover, expand
from oddspot.sources.files import source_of

Inputs = Input | Iterable[Input]
Bad = Inputs | Mapping[str | None, Inputs]
BadMasks = str | os.PathLike[str] | Sequence[Input | None]


@dataclass(frozen=True)
class Reject:
    """One bad image or volume. Its masks, if it has several, are joined."""

    item: Input
    defect_type: str | None
    masks: tuple[Input, ...] = ()


def _folder_of(source: Source) -> Path:
    """A series is known by its folder as an image is by its file. That folder may well be named after a patient."""
    return source.paths[0].parent.parent if len(source.paths) > 1 else source.paths[0].parent


def _type_by_folder(item: Input, root: Path | None, known: Collection[str | None]) -> str | None:
    if (source := source_of(item)) is None:
        return None
    folder = _folder_of(source)
    if root and root in folder.parents:
        return folder.relative_to(root).parts[0]
    # So that one more file from rejects/scratch joins the scratches.
    return name if (name := folder.absolute().name) in known else None


def _typed(bad: Bad, known: Collection[str | None]) -> Iterator[Reject]:
    if isinstance(bad, Mapping):
        for defect_type, items in bad.items():
            yield from (Reject(snapshot(item), (defect_type or "").strip() or None) for item in expand(items))
        return
    for given in bad if isinstance(bad, list | tuple) else [bad]:
        root = Path(given) if isinstance(given, str | os.PathLike) else None
        yield from (Reject(snapshot(item), _type_by_folder(item, root, known)) for item in expand(given))


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _with_masks_from(folder: Path, rejects: Sequence[Reject]) -> list[Reject]:
    """A mask has its image's name, perhaps with `_mask`, or lies in a folder of that name, as in MVTec LOCO."""
    in_folders: dict[str, list[Path]] = defaultdict(list)
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in (source.paths[0] for source in discover([folder]).sources):
        by_name[_stem(path).removesuffix("_mask")].append(path)
        in_folders[path.parent.name].append(path)

    def masks_of(source: Source) -> list[Path]:
        first, home = source.paths[0], _folder_of(source).absolute().name
        name = first.parent.name if len(source.paths) > 1 else _stem(first)
        # Names repeat from one type of defect to the next, so a mask lies at the top, or in its image's subfolder.
        own = [path for path in in_folders[name] if path.parent.parent == folder or path.parent.parent.name == home]
        for found in ([path for path in by_name[name] if path.parent.name == home], own):
            if found:
                return found
        return [path for path in by_name[name] if path.parent == folder]

    mask_files = {path.resolve() for paths in by_name.values() for path in paths}
    masked = [
        replace(reject, masks=tuple(masks_of(source))) if (source := source_of(reject.item)) else reject
        for reject in rejects
        # The masks' folder may lie inside that of the bad examples.
        if not ((source := source_of(reject.item)) and source.paths[0].resolve() in mask_files)
    ]
    if not any(reject.masks for reject in masked):
        raise UsageError(f"{folder} holds no mask that is named after a bad example, as NAME.png or NAME_mask.png")
    return masked


def find_rejects(bad: Bad, masks: BadMasks | None, known_types: Collection[str | None]) -> list[Reject]:
    """`masks` is a folder, or has a mask or None for each bad example in turn."""
    rejects = list(_typed(bad, known_types))
    if masks is None:
        return rejects
    if isinstance(masks, str | os.PathLike):
        return _with_masks_from(Path(masks), rejects)
    if len(masks) != len(rejects):
        raise UsageError(f"there are {len(masks)} masks for {len(rejects)} bad examples; give None where there is none")
    return [one if mask is None else replace(one, masks=(mask,)) for one, mask in zip(rejects, masks, strict=True)]
