"""Trains ReMP-AD's projection on labelled auxiliary sets, as the paper does."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from oddspot.detector import Detector
from oddspot.errors import ImageError, UsageError
from oddspot.evaluation.layouts import Case, LabelledSet
from oddspot.evaluation.protocol import for_set
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.intensity import Intensity, Levels
from oddspot.images.transforms.resize import resize
from oddspot.methods.papers.adapter import AdapterTraining, example_of
from oddspot.methods.papers.remp_ad import LanguageGuided
from oddspot.model.adapter_file import Adapter, AdapterHeader, read_adapter
from oddspot.runtime import Arrays
from oddspot.support.files import replacing


def _example(method: LanguageGuided[Any], case: Case, text: np.ndarray) -> Arrays:
    try:
        scan = read(case.image, method.settings.window_span)
        size = method.size_for(scan.stored[0].shape[:2])
        picture = Intensity.fit([Levels.of(scan)]).for_scan(scan)(resize(scan.frame(0), size))
    except ImageError as error:
        raise ImageError(f"{case.image}: {error}") from error
    mask = case.mask(size)
    return example_of(method.encode(picture), text, np.zeros(size, bool) if mask is None else mask)


def train_adapter(
    detector: Detector, sets: Sequence[LabelledSet], path: Path, epochs: int, *, resume: bool
) -> Iterator[float]:
    """Yields each epoch's loss once it is saved. Features wait on disk beside `path` until training ends."""
    method, progress = detector.new_method(), detector.progress
    if not isinstance(method, LanguageGuided) or not method.options.language:
        raise UsageError("only the language branch of remp-ad and musc has an adapter")
    if not (sets := [one for one in sets if one.has_masks]):
        raise UsageError("training an adapter needs a set with masks")
    settings = method.settings.model_dump_json()
    header = AdapterHeader(
        fits=method.adapter_fits, settings=settings, sets=[one.fingerprint() for one in sets], epochs=epochs, losses=[]
    )
    earlier = read_adapter(path) if resume and path.exists() else None
    if earlier and earlier.header.model_copy(update={"epochs": epochs, "losses": []}) != header:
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
    training = AdapterTraining(load_file(files[0]), method.options, method.settings.seed, method.runtime.torch_device)
    if earlier:
        training.restore(earlier.arrays)
        header.losses = earlier.header.losses
    for epoch in range(len(header.losses), epochs):
        order = progress(training.order(len(files), epoch), f"Epoch {epoch + 1} of {epochs}", len(files))
        header.losses.append(training.run_epoch(load_file(files[index]) for index in order))
        Adapter(path, header, training.checkpoint()).save()
        yield header.losses[-1]
    shutil.rmtree(folder)
