"""A model as one safetensors file, with a checksum."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from oddspot.errors import ModelFileError
from oddspot.methods import method_named
from oddspot.model.layout import GivenHeader, Header, pack, unpack, unpack_given
from oddspot.model.migrations import MIGRATIONS
from oddspot.model.model import Given, Model
from oddspot.runtime import Arrays
from oddspot.support.files import back_up, lock_for, replacing
from oddspot.support.record import under

FORMAT_VERSION = 2
MAX_BYTES = 8 * 2**30


@dataclass(frozen=True)
class Outdated:
    """A model whose method has changed its mathematics since. It has to be fitted again."""

    given: Given
    # What it had learned, of which trained weights may be kept.
    state: Arrays
    fitted_threshold: float


@dataclass(frozen=True)
class Stored:
    """What a file held, and the file's own format and checksum."""

    model: Model | Outdated
    format: int
    checksum: str


def _checksum(header: str, arrays: Arrays) -> str:
    total = zlib.crc32(header.encode())
    for name in sorted(arrays):
        total = zlib.crc32(
            arrays[name].data, zlib.crc32(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode(), total)
        )
    return f"{total:08x}"


def fingerprint(model: Model) -> str:
    """Equal for models that would save the same file."""
    header, arrays = pack(model)
    return _checksum(header.model_dump_json(), arrays)


def _checksum_on_disk(path: Path) -> str | None:
    try:
        with safe_open(path, "np") as stored:
            return (stored.metadata() or {}).get("checksum")
    except SafetensorError:
        return None


def write(model: Model, path: Path) -> str:
    """Writes straight to `path`, and gives the checksum."""
    header, arrays = pack(model)
    if sum(values.nbytes for values in arrays.values()) + 2**27 > MAX_BYTES:
        raise ModelFileError(f"the model is past the limit of {MAX_BYTES // 2**30} GB; use fewer references")
    checksum = _checksum(text := header.model_dump_json(), arrays)
    try:
        save_file(
            arrays, path, {"format": "oddspot", "version": str(FORMAT_VERSION), "header": text, "checksum": checksum}
        )
    except SafetensorError as error:
        raise ModelFileError(f"the model could not be written: {error}") from error
    return checksum


def save(model: Model, path: Path, known: str | None) -> tuple[str, Path | None]:
    """Writes a file, whole or not at all. Gives its checksum, and where any other model's file was backed up.

    `known` is the checksum that the file had when this model came from it or last went to it, if it ever did.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock_for(path), replacing(path) as draft:
        is_there = path.is_file() and path.stat().st_size > 0
        if is_there and known and _checksum_on_disk(path) != known:
            raise ModelFileError(
                f"{path} has changed since it was opened, and saving would undo that; "
                "open it again, or save under another name"
            )
        return write(model, draft), back_up(path) if is_there and not known else None


def _read(path: Path) -> Stored:
    with safe_open(path, "np") as stored:
        metadata = stored.metadata() or {}
        if metadata.get("format") != "oddspot":
            raise ModelFileError(f"{path} is a safetensors file but not an oddspot model")
        if (version := int(metadata["version"])) > FORMAT_VERSION:
            raise ModelFileError(f"{path} has format {version}, from a newer oddspot; upgrade to open it")
        arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    if _checksum(metadata["header"], arrays) != metadata["checksum"]:
        raise ModelFileError(f"{path} is damaged: its checksum does not match")
    fields = json.loads(metadata["header"])
    for older in range(version, FORMAT_VERSION):
        fields, arrays = MIGRATIONS[older](fields, arrays)
    header = GivenHeader.model_validate(fields)
    present = method_named(header.settings.method).revision
    if header.revision > present:
        raise ModelFileError(f"{path} was fitted by a newer oddspot; upgrade to open it")
    if header.revision < present:
        outdated = Outdated(unpack_given(header, arrays), under("state", arrays), fields["calibration"]["fitted"])
        return Stored(outdated, version, metadata["checksum"])
    return Stored(unpack(Header.model_validate(fields), arrays), version, metadata["checksum"])


def check_is_there(path: Path) -> None:
    """Raises `ModelFileError` unless it is a file."""
    if not path.is_file():
        raise ModelFileError(f"{path}: {'a folder, not a model file' if path.is_dir() else 'no such model file'}")


def load(path: Path) -> Stored:
    """Opens a file of this or any earlier format. Raises `ModelFileError` with the cause."""
    check_is_there(path)
    if path.stat().st_size > MAX_BYTES:
        raise ModelFileError(f"{path} is past the limit of {MAX_BYTES // 2**30} GB for a model file")
    try:
        return _read(path)
    except SafetensorError as error:
        raise ModelFileError(f"{path} is cut off, or is not an oddspot model") from error
    except (KeyError, ValueError, TypeError) as error:
        raise ModelFileError(f"{path} is damaged: its header does not describe a model") from error
