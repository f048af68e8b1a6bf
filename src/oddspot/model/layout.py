"""A model as a JSON header and named arrays, and back. docs/model-file.md gives the format."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from oddspot.backbones.catalog import Backbone
from oddspot.calibration.calibration import Calibration, Chosen
from oddspot.calibration.exposure import Exposure
from oddspot.config.settings import Settings
from oddspot.cues.known_defects.learning import KnownDefects
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.pose import Pose
from oddspot.images.transforms.resize import Size
from oddspot.images.transforms.template import Template
from oddspot.images.transforms.zones import Zones
from oddspot.methods import method_named
from oddspot.model.examples import Example
from oddspot.model.model import Abnormal, Given, Model
from oddspot.runtime import Arrays
from oddspot.support.record import ArrayRecord, prefixed, under

PREPROCESSING = "whole frame; antialiased bilinear resize to whole patches; intensity mapping; backbone's statistics"


class ExampleEntry(BaseModel):
    """An example without its pixels."""

    name: str
    size: Size
    levels: Levels
    frames: int
    defect_type: str | None = None


class GivenHeader(BaseModel):
    """The part of the header that holds whatever the method's revision."""

    settings: Settings
    revision: int
    backbones: dict[str, Backbone]
    references: list[ExampleEntry]
    bad: list[ExampleEntry]
    ignore_size: Size | None
    finest_share: float
    chosen: Chosen | None


class Header(GivenHeader):
    """Everything of a model but its arrays."""

    preprocessing: str
    intensity: Intensity
    pose: Pose
    exposure: Exposure
    odd: list[int]
    missed: list[int]
    calibration: Calibration


def _entries(examples: Sequence[Example]) -> list[ExampleEntry]:
    return [
        ExampleEntry(
            name=one.file_name, size=one.size, levels=one.levels, frames=len(one.frames), defect_type=one.defect_type
        )
        for one in examples
    ]


def _pixels(side: str, examples: Sequence[Example]) -> Arrays:
    arrays: Arrays = {}
    for index, example in enumerate(examples):
        arrays |= {f"{side}.{index}.{number}": frame for number, frame in enumerate(example.frames)}
        arrays |= {f"mask.{index}.{number}": mask for number, mask in enumerate(example.masks or ())}
    return arrays


def _examples(side: str, entries: Sequence[ExampleEntry], arrays: Arrays) -> list[Example]:
    def each_frame(prefix: str, index: int) -> list[np.ndarray]:
        return [arrays[f"{prefix}.{index}.{number}"] for number in range(entries[index].frames)]

    return [
        Example(
            entry.name,
            entry.size,
            entry.levels,
            each_frame(side, index),
            entry.defect_type,
            each_frame("mask", index) if side == "bad" and f"mask.{index}.0" in arrays else None,
        )
        for index, entry in enumerate(entries)
    ]


def pack(model: Model) -> tuple[Header, Arrays]:
    """The two parts of a file."""
    arrays = _pixels("reference", model.references) | _pixels("bad", model.bad)
    arrays |= {"origins": model.origins, "allowed": model.allowed}
    if model.ignore:
        arrays["ignore"] = np.packbits(model.ignore.mask)
    if model.zones:
        arrays["zones"] = model.zones.labels
    for area, descriptions in enumerate(model.descriptions):
        arrays |= prefixed(f"area.{area}", descriptions)
    records: dict[str, ArrayRecord | None] = {"state": model.state, "template": model.template}
    if model.abnormal:
        records |= {"defects": model.abnormal.defects, "bad_state": model.abnormal.state}
        arrays["bad_origins"] = model.abnormal.origins
    for prefix, record in records.items():
        arrays |= prefixed(prefix, record.arrays() if record else {})
    header = Header(
        settings=model.settings,
        revision=method_named(model.settings.method).revision,
        backbones=model.backbones,
        references=_entries(model.references),
        bad=_entries(model.bad),
        ignore_size=model.ignore.mask.shape if model.ignore else None,
        finest_share=model.finest_share,
        chosen=model.chosen,
        preprocessing=PREPROCESSING,
        intensity=model.intensity,
        pose=model.pose,
        exposure=model.exposure,
        odd=model.odd,
        missed=model.abnormal.missed if model.abnormal else [],
        calibration=model.calibration,
    )
    return header, {name: np.ascontiguousarray(values) for name, values in arrays.items()}


def unpack_given(header: GivenHeader, arrays: Arrays) -> Given:
    """What the user gave."""
    ignore = None
    if size := header.ignore_size:
        ignore = IgnoreMask(np.unpackbits(arrays["ignore"], count=size[0] * size[1]).reshape(size).astype(bool))
    return Given(
        settings=header.settings,
        backbones=header.backbones,
        references=_examples("reference", header.references, arrays),
        bad=_examples("bad", header.bad, arrays),
        ignore=ignore,
        zones=Zones(arrays["zones"]) if "zones" in arrays else None,
        finest_share=header.finest_share,
        chosen=header.chosen,
    )


def unpack(header: Header, arrays: Arrays) -> Model:
    """For a file of its method's present revision."""
    state_type, abnormal = method_named(header.settings.method).state_type, None
    if header.bad:
        abnormal = Abnormal(
            defects=KnownDefects.from_arrays(under("defects", arrays)),
            state=state_type(**kept) if (kept := under("bad_state", arrays)) else None,
            origins=arrays["bad_origins"],
            missed=header.missed,
        )
    return Model(
        **vars(unpack_given(header, arrays)),
        intensity=header.intensity,
        pose=header.pose,
        template=Template(**template) if (template := under("template", arrays)) else None,
        state=state_type(**under("state", arrays)),
        origins=arrays["origins"],
        descriptions=[under(f"area.{area}", arrays) for area in range(len(header.calibration.joins))],
        odd=header.odd,
        allowed=arrays["allowed"],
        exposure=header.exposure,
        abnormal=abnormal,
        calibration=header.calibration,
    )
