"""Finds a backbone's files: in a folder, among the subfolders of one, in the hub's cache or on the hub."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from oddspot.backbones import hub
from oddspot.backbones.catalog import DIGESTS, REVISIONS, Backbone, architecture_of
from oddspot.errors import WeightsError

# By digest, as seen by this process: where weights are, and the hub models that are used together with them.
_files: dict[str, Path] = {}
_used_beside: dict[str, Mapping[str, str | None]] = {}


@cache
def _digest_as_of(file: Path, _changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest(file: Path) -> str:
    return _digest_as_of(file, file.stat().st_mtime_ns)


def _weights_in(folder: Path) -> list[Path]:
    # Unlike Path.is_file, this takes a folder that may not be read, such as a drive's lost+found, for an empty one.
    return [folder / name for name in hub.WEIGHTS if os.path.isfile(folder / name)]  # noqa: PTH113


def _with_digest(digest: str | None, folders: Iterable[Path]) -> Path | None:
    files = (file for folder in folders for file in _weights_in(folder))
    return next((file for file in files if _digest(file) == digest), None) if digest else None


def _subfolders(given: Path) -> list[Path]:
    """The backbones that lie as `NAME` or `OWNER/NAME` in a folder that is not one itself."""
    inside = [] if _weights_in(given) else [*sorted(given.glob("*")), *sorted(given.glob("*/*"))]
    return [folder.absolute() for folder in inside if _weights_in(folder)]


def _describe(folder: Path, name: str, revision: str | None) -> Backbone:
    weights = _weights_in(folder)
    configs = [folder / hub.WEIGHTS[file] for file in (*(file.name for file in weights), *hub.WEIGHTS)]
    if not weights or not (config := next(filter(Path.is_file, configs), None)):
        raise WeightsError(f"{name} is not a backbone: it needs config.json and model.safetensors")
    try:
        shape = architecture_of(json.loads(config.read_bytes()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise WeightsError(f"{name} cannot be used as a backbone: {error}") from error
    _files[digest := _digest(weights[0])] = weights[0]
    return Backbone(name=name, revision=revision, digest=digest, shape=shape)


def _resolve(name: str, revision: str | None, beside: Mapping[str, str | None]) -> Backbone:
    if Path(name).is_dir():
        return _describe(Path(name).resolve(), str(Path(name).resolve()), None)
    revision = revision or REVISIONS.get(name)
    folder = hub.cached(name, revision) or hub.download(name, revision, beside)
    return _describe(folder, name, folder.name)


def resolve(name: str, revision: str | None = None) -> Backbone:
    """The record of one backbone, from its folder or its name on the hub. Downloads it if need be."""
    return _resolve(name, revision, {})


def _offline_copy(name: str, folders: list[Path]) -> Path | None:
    """The folder that is named after a hub model or, for a default one, that holds its weights under any name."""
    named = next((folder for folder in folders if folder.name == Path(name).name), None)
    return named or ((file := _with_digest(DIGESTS.get(name), folders)) and file.parent)


def resolve_roles(names: Mapping[str, str], chosen: str | os.PathLike[str] | None = None) -> dict[str, Backbone]:
    """The backbones to fit with.

    Parameters
    ----------
    names : mapping
        Each role's hub name or folder, as the method has them when the user chooses nothing. One role is "main".
    chosen : path or str, optional
        What the user gave as `backbone`. One backbone, by folder or hub name, takes the main role. A folder with
        backbones in its subfolders holds offline copies of `names`. If it lacks the main one, and holds one other,
        that takes its place.

    Returns
    -------
    dict
        A record for each role, leaving out any other role that names the main backbone.
    """
    names, chosen = dict(names), os.fspath(chosen) if chosen else ""
    subfolders = _subfolders(Path(chosen)) if chosen else []
    if chosen and not subfolders:
        names["main"] = chosen
    names = {role: name for role, name in names.items() if role == "main" or name != names["main"]}
    on_hub = {name: REVISIONS.get(name) for name in names.values() if not Path(name).is_dir()}
    copies = {name: copy for name in on_hub if (copy := _offline_copy(name, subfolders))}
    if names["main"] not in copies and (spare := [folder for folder in subfolders if folder not in copies.values()]):
        if len(spare) > 1:
            raise WeightsError(
                f"{chosen} holds several backbones, but not {Path(names['main']).name}; name one of them"
            )
        copies[names["main"]] = spare[0]
    backbones = {role: _resolve(str(copies.get(name, name)), None, on_hub) for role, name in names.items()}
    register_weights(backbones.values())
    return backbones


def register_weights(backbones: Iterable[Backbone], folder: str | os.PathLike[str] | None = None) -> None:
    """Says which backbones a model needs, and where to look for their weights first.

    Parameters
    ----------
    backbones : iterable of Backbone
        All that the model uses. If one cannot be found later, the error says how to fetch them all.
    folder : path, optional
        One backbone's folder, or a folder with several in its subfolders. Weights are known by their digest, so
        names do not matter. Any that it lacks are looked for as usual. With no folder, no file is read.

    Raises
    ------
    WeightsError
        If the folder holds none of the weights.
    """
    backbones = list(backbones)
    on_hub = {backbone.name: backbone.revision for backbone in backbones if backbone.revision}
    _used_beside.update(dict.fromkeys((backbone.digest for backbone in backbones), on_hub))
    if folder is None:
        return
    given = Path(folder).resolve() if Path(folder).is_dir() else weights_file(resolve(os.fspath(folder))).parent
    folders = [given, *_subfolders(given)]
    found = {one.digest: file for one in backbones if (file := _with_digest(one.digest, folders))}
    if not found:
        needed = " and ".join(backbone.name for backbone in backbones)
        raise WeightsError(f"{folder} does not hold the weights that this model was fitted with: {needed}")
    _files.update(found)


def _download(backbone: Backbone) -> Path:
    return hub.download(backbone.name, backbone.revision, _used_beside.get(backbone.digest, {}))


def weights_file(backbone: Backbone) -> Path:
    """The file with exactly the recorded weights, fetched if need be."""
    # The digest is checked again, or a file that has been replaced would be converted under the old one's name.
    if (known := _files.get(backbone.digest)) and known.is_file() and _digest(known) == backbone.digest:
        return known
    if backbone.revision:
        folder = hub.cached(backbone.name, backbone.revision)
        file = _with_digest(backbone.digest, [folder] if folder else [])
        # The cache may hold nothing, or the weights in another format only.
        file = file or _with_digest(backbone.digest, [_download(backbone)])
    elif Path(backbone.name).is_dir():
        file = _with_digest(backbone.digest, [Path(backbone.name)])
    else:
        raise WeightsError(f"the weights were in {backbone.name}, which is gone; pass --backbone DIR")
    if file is None:
        raise WeightsError(f"{backbone.name} no longer holds the weights that this model was fitted with")
    _files[backbone.digest] = file
    return file


def tokenizer_file(backbone: Backbone) -> Path:
    """The tokenizer that goes with the weights. Other programs often cache a model's weights without it."""
    file = weights_file(backbone).with_name(hub.TOKENIZER)
    if not file.is_file() and file.parent.name == backbone.revision:
        file = _download(backbone) / hub.TOKENIZER
    if not file.is_file():
        raise WeightsError(f"{file.parent} has no {hub.TOKENIZER}, which the text encoder needs")
    return file
