"""ReMP-AD's trained projection as a safetensors file, which is also the checkpoint that training resumes from."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from oddspot.errors import ModelFileError
from oddspot.runtime import Arrays
from oddspot.support.files import replacing

KEY = "oddspot adapter 1"


class AdapterHeader(BaseModel):
    # The backbone and layers that it fits, the rest of its settings, and fingerprints of its training sets.
    fits: str
    settings: str
    sets: list[str]
    epochs: int
    losses: list[float]


@dataclass(frozen=True)
class Adapter:
    path: Path
    header: AdapterHeader
    arrays: Arrays

    def finished_for(self, fits: str) -> Arrays:
        if self.header.fits != fits:
            raise ModelFileError(f"{self.path} was trained for another backbone or other layers")
        if len(self.header.losses) < self.header.epochs:
            raise ModelFileError(f"{self.path} is only partly trained; run train-adapter again with --resume")
        return self.arrays

    def save(self) -> None:
        with replacing(self.path) as draft:
            save_file(self.arrays, draft, {KEY: self.header.model_dump_json()})


def read_adapter(path: Path) -> Adapter:
    if not path.is_file():
        raise ModelFileError(f"{path}: no such adapter file")
    try:
        with safe_open(path, "np") as stored:
            header = AdapterHeader.model_validate_json((stored.metadata() or {})[KEY])
            return Adapter(path, header, {name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelFileError(f"{path} is cut off, or is not an adapter from `oddspot train-adapter`") from error
