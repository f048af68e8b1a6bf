"""Trains ReMP-AD's projection on labelled auxiliary sets, as the paper does."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from oddspot.config.resolve import checked, pinned, window_of
from oddspot.errors import ImageError, UsageError
from oddspot.evaluation.layouts import Case, find_sets
from oddspot.evaluation.protocol import for_set
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import resize
from oddspot.methods import new_method
from oddspot.methods.papers.adapter_file import Adapter, AdapterHeader, read_adapter
from oddspot.methods.papers.remp_ad import LanguageGuided
from oddspot.runtime import Arrays, Runtime
from oddspot.support.files import check_folder, replacing
from oddspot.support.progress import Progress, silent


def _example(method: LanguageGuided[Any, Any], case: Case, text: np.ndarray) -> Arrays:
    try:
        scan = read(case.image, window_of(method.settings))
        size = method.size_for(scan.stored[0].shape[:2])
        picture = Intensity.fit([Levels.of(scan)]).for_scan(scan)(resize(scan.frame(0), size))
    except ImageError as error:
        raise ImageError(f"{case.image}: {error}") from error
    mask = case.mask(size)
    return method.example(picture, np.zeros(size, bool) if mask is None else mask, text)


def _is_same_training(first: AdapterHeader, second: AdapterHeader) -> bool:
    """An earlier release knew fewer settings, so both are spelled out with today's."""
    settings = [pinned(checked(json.loads(header.settings))) for header in (first, second)]
    for one in settings:
        # Training never reads the memory, whose defaults differ between releases.
        for name in ("memory_depths", "bank"):
            one.options.pop(name, None)
    return (first.fits, first.sets, settings[0]) == (second.fits, second.sets, settings[1])


def train_adapter(
    dataset: Path,
    path: Path,
    given: Mapping[str, Any],
    *,
    epochs: int = 3,
    resume: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Iterator[float]:
    """Yields each epoch's loss once it is saved. `given` holds settings, as `Detector` takes them.

    Features wait on disk beside `path` until training ends.
    """
    method = new_method(checked(given), Runtime(device))
    if not isinstance(method, LanguageGuided) or not method.options.language:
        raise UsageError("only the language branch of remp-ad and musc has an adapter")
    if not (sets := [one for one in find_sets(dataset) if one.has_masks]):
        raise UsageError("training an adapter needs a set with masks")
    earlier = read_adapter(path) if path.exists() else None  # Nothing but an adapter is overwritten.
    check_folder(path.parent)
    settings = json.dumps(asdict(method.settings))
    header = AdapterHeader(
        fits=method.adapter_fits, settings=settings, sets=[one.fingerprint() for one in sets], epochs=epochs, losses=[]
    )
    earlier = earlier if resume else None
    if earlier and not _is_same_training(earlier.header, header):
        raise UsageError(f"{path} was started with other data or settings, so it cannot be resumed")

    folder = path.with_name(f".{path.name}.features")
    texts = {one.name: method.text_for(for_set({"object": method.object_name}, one)["object"]) for one in sets}
    cases = [(one.name, case) for one in sets for case in one.cases if case.masks or not case.is_bad]

    def encoded(named: tuple[str, Case]) -> Path:
        name, case = named
        file = (
            folder
            / hashlib.sha256(f"{settings}{name}{case}".encode(errors="replace") + case.image.read_bytes()).hexdigest()
        )
        if not file.exists():
            with replacing(file) as draft:
                save_file(_example(method, case, texts[name]), draft)
        return file

    files = list(progress(method.runtime.map(encoded, cases), "Encoding", len(cases)))
    training = method.training(load_file(files[0]))
    if earlier:
        training.restore(earlier.arrays)
        header.losses = earlier.header.losses
    for epoch in range(len(header.losses), epochs):
        order = progress(training.order(len(files), epoch), f"Epoch {epoch + 1} of {epochs}", len(files))
        header.losses.append(training.run_epoch(load_file(files[index]) for index in order))
        Adapter(path, header, training.checkpoint()).save()
        yield header.losses[-1]
    shutil.rmtree(folder)
