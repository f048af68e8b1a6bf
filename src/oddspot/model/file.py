"""A model as one safetensors file, with a JSON header. docs/model-file.md gives the format."""

import json
import zlib
from pathlib import Path, PurePath

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.exposure import Exposure
from oddspot.calibration.threshold import Calibration
from oddspot.config.settings import Settings
from oddspot.errors import ModelFileError
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import Size
from oddspot.model.model import Model, Reference
from oddspot.runtime import Arrays
from oddspot.support.files import replacing

FORMAT_VERSION = 1
MAX_BYTES = 8 * 2**30
PREPROCESSING = "whole frame; antialiased bilinear resize to whole patches; intensity mapping; backbone's statistics"


class ReferenceEntry(BaseModel):
    name: str
    size: Size
    levels: Levels
    frames: int


class Header(BaseModel):
    preprocessing: str
    settings: Settings
    backbones: dict[str, Backbone]
    references: list[ReferenceEntry]
    ignore_size: Size | None
    intensity: Intensity
    exposure: Exposure
    calibration: Calibration
    odd: list[int]


def _checksum(header: str, arrays: Arrays) -> str:
    total = zlib.crc32(header.encode())
    for name in sorted(arrays):
        total = zlib.crc32(
            arrays[name].data, zlib.crc32(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode(), total)
        )
    return f"{total:08x}"


def _contents(model: Model) -> tuple[str, Arrays]:
    arrays = {f"state.{name}": values for name, values in model.state.items()} | {"origins": model.origins}
    entries = []
    for index, reference in enumerate(model.references):
        arrays |= {f"reference.{index}.{number}": frame for number, frame in enumerate(reference.frames)}
        # Folder names often say who a patient or a customer is.
        name = PurePath(reference.name).name.encode(errors="replace").decode()
        entries.append(
            ReferenceEntry(name=name, size=reference.size, levels=reference.levels, frames=len(reference.frames))
        )
    if model.ignore:
        arrays["ignore"] = np.packbits(model.ignore.mask)
    header = Header(
        preprocessing=PREPROCESSING,
        settings=model.settings,
        backbones=model.backbones,
        references=entries,
        ignore_size=model.ignore.mask.shape if model.ignore else None,
        intensity=model.intensity,
        exposure=model.exposure,
        calibration=model.calibration,
        odd=model.odd,
    )
    return header.model_dump_json(), {name: np.ascontiguousarray(values) for name, values in arrays.items()}


def fingerprint(model: Model) -> str:
    """Equal for models that would save the same file."""
    return _checksum(*_contents(model))


def save(model: Model, path: Path) -> None:
    header, arrays = _contents(model)
    if sum(values.nbytes for values in arrays.values()) + 2**27 > MAX_BYTES:
        raise ModelFileError(f"the model is past the limit of {MAX_BYTES // 2**30} GB; use fewer references")
    metadata = {"format": "oddspot", "version": str(FORMAT_VERSION), "header": header}
    with replacing(path) as draft:
        try:
            save_file(arrays, draft, metadata | {"checksum": _checksum(header, arrays)})
        except SafetensorError as error:
            raise ModelFileError(f"{path} could not be written: {error}") from error


def _model(header: Header, arrays: Arrays) -> Model:
    references = [
        Reference(entry.name, entry.size, entry.levels, [arrays[f"reference.{i}.{n}"] for n in range(entry.frames)])
        for i, entry in enumerate(header.references)
    ]
    ignore = None
    if size := header.ignore_size:
        ignore = IgnoreMask(np.unpackbits(arrays["ignore"], count=size[0] * size[1]).reshape(size).astype(bool))
    return Model(
        settings=header.settings,
        backbones=header.backbones,
        references=references,
        ignore=ignore,
        intensity=header.intensity,
        state={name.removeprefix("state."): values for name, values in arrays.items() if name.startswith("state.")},
        origins=arrays["origins"],
        exposure=header.exposure,
        calibration=header.calibration,
        odd=header.odd,
    )


def load(path: Path) -> Model:
    if not path.is_file():
        raise ModelFileError(f"{path}: {'a folder, not a model file' if path.is_dir() else 'no such model file'}")
    if path.stat().st_size > MAX_BYTES:
        raise ModelFileError(f"{path} is past the limit of {MAX_BYTES // 2**30} GB for a model file")
    try:
        with safe_open(path, "np") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != "oddspot":
                raise ModelFileError(f"{path} is a safetensors file but not an oddspot model")
            if int(metadata["version"]) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format {metadata['version']}, from a newer oddspot; upgrade to open it"
                )
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if _checksum(metadata["header"], arrays) != metadata["checksum"]:
            raise ModelFileError(f"{path} is damaged: its checksum does not match")
        return _model(Header.model_validate(json.loads(metadata["header"])), arrays)
    except SafetensorError as error:
        raise ModelFileError(f"{path} is cut off, or is not an oddspot model") from error
    except (KeyError, ValueError, TypeError, ValidationError) as error:
        raise ModelFileError(f"{path} is damaged: its header does not describe a model") from error
