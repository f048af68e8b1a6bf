"""A model as a JSON header and named arrays, and back. docs/model-file.md gives the format."""

from pathlib import PurePath

import numpy as np
from pydantic import BaseModel

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.calibration import Calibration, Chosen
from oddspot.calibration.exposure import Exposure
from oddspot.config.settings import Settings
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import Size
from oddspot.methods import method_named
from oddspot.model.model import Given, Model, Reference
from oddspot.runtime import Arrays

PREPROCESSING = "whole frame; antialiased bilinear resize to whole patches; intensity mapping; backbone's statistics"


class ReferenceEntry(BaseModel):
    """A reference without its pixels."""

    name: str
    size: Size
    levels: Levels
    frames: int


class Header(BaseModel):
    """Everything of a model but its arrays."""

    preprocessing: str
    settings: Settings
    revision: int
    backbones: dict[str, Backbone]
    references: list[ReferenceEntry]
    ignore_size: Size | None
    chosen: Chosen | None
    intensity: Intensity
    exposure: Exposure
    calibration: Calibration
    odd: list[int]


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: values for name, values in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


def pack(model: Model) -> tuple[Header, Arrays]:
    """The two parts of a file."""
    arrays = _prefixed("state.", model.state.arrays()) | {"origins": model.origins}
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
        revision=method_named(model.settings.method).revision,
        backbones=model.backbones,
        references=entries,
        ignore_size=model.ignore.mask.shape if model.ignore else None,
        chosen=model.chosen,
        intensity=model.intensity,
        exposure=model.exposure,
        calibration=model.calibration,
        odd=model.odd,
    )
    return header, {name: np.ascontiguousarray(values) for name, values in arrays.items()}


def unpack_given(header: Header, arrays: Arrays) -> Given:
    """The part of a file that holds whatever its method's revision."""
    references = [
        Reference(entry.name, entry.size, entry.levels, [arrays[f"reference.{i}.{n}"] for n in range(entry.frames)])
        for i, entry in enumerate(header.references)
    ]
    ignore = None
    if size := header.ignore_size:
        ignore = IgnoreMask(np.unpackbits(arrays["ignore"], count=size[0] * size[1]).reshape(size).astype(bool))
    return Given(
        settings=header.settings, backbones=header.backbones, references=references, ignore=ignore, chosen=header.chosen
    )


def state_arrays(arrays: Arrays) -> Arrays:
    """The method's own arrays, by their plain names."""
    return _under("state.", arrays)


def unpack(header: Header, arrays: Arrays) -> Model:
    """For a file of its method's present revision."""
    return Model(
        **vars(unpack_given(header, arrays)),
        intensity=header.intensity,
        state=method_named(header.settings.method).state_type(**state_arrays(arrays)),
        origins=arrays["origins"],
        exposure=header.exposure,
        calibration=header.calibration,
        odd=header.odd,
    )
