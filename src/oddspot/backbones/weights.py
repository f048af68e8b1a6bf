"""Finds a backbone's files in a folder, the local cache or the hub: oddspot's only use of the network."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

from oddspot.backbones.catalog import REVISIONS, Backbone, architecture_of
from oddspot.errors import WeightsError

CONFIGS = ("open_clip_config.json", "config.json")
# By preference. OpenAI's CLIP comes only as a .bin, which is read with PyTorch's tensors-only loader.
WEIGHTS = ("open_clip_model.safetensors", "model.safetensors", "pytorch_model.bin")
TOKENIZER = "tokenizer.json"

# Folders that hold the weights with a given digest, as seen by this process.
_folders: dict[str, Path] = {}


def _first(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _download(name: str, revision: str | None) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    try:
        for file in WEIGHTS:
            if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
                return Path(cached).parent
        listed = list_repo_files(name, revision=revision)
        # The weights come last, so that finding them in the cache means that the rest is there.
        wanted = [file for file in (*CONFIGS, TOKENIZER) if file in listed]
        wanted += [file for file in WEIGHTS if file in listed][:1]
        return [Path(hf_hub_download(name, file, revision=revision)) for file in wanted][-1].parent
    except Exception as error:
        pinned = f" --revision {revision}" if revision else ""
        raise WeightsError(
            f"{name} is not a folder here, is not cached, and could not be downloaded ({type(error).__name__}). "
            f"On a connected machine run `hf download {name}{pinned} --local-dir DIR`, "
            "bring DIR here and pass --backbone DIR"
        ) from error


@cache
def _digest(file: Path, _changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def resolve(name: str, revision: str | None = None) -> Backbone:
    """The record for a folder or a hub name."""
    local = Path(name).is_dir()
    folder = Path(name).resolve() if local else _download(name, revision or REVISIONS.get(name))
    config, weights = _first(folder, CONFIGS), _first(folder, WEIGHTS)
    if not config or not weights:
        raise WeightsError(f"{name} is not a backbone: it needs config.json and model.safetensors")
    try:
        shape = architecture_of(json.loads(config.read_bytes()))
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{name} cannot be used as a backbone: {error}") from error
    digest = _digest(weights, weights.stat().st_mtime_ns)
    _folders[digest] = folder
    if local:
        return Backbone(name=str(folder), revision=None, digest=digest, shape=shape)
    return Backbone(name=name, revision=folder.name, digest=digest, shape=shape)


def folder_of(backbone: Backbone) -> Path:
    """Where exactly the recorded weights are, fetching them if need be."""
    if backbone.digest not in _folders or not _folders[backbone.digest].is_dir():
        if backbone.revision is None and not Path(backbone.name).is_dir():
            raise WeightsError(f"the weights were in {backbone.name}, which is gone; pass --backbone DIR")
        if resolve(backbone.name, backbone.revision).digest != backbone.digest:
            raise WeightsError(f"{backbone.name} no longer holds the weights that this model was fitted with")
    return _folders[backbone.digest]


def weights_file(backbone: Backbone) -> Path:
    return next(file for name in WEIGHTS if (file := folder_of(backbone) / name).is_file())
