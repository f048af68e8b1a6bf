"""The few-shot protocol: seeded draws of references, each scored on the whole test split."""

import copy
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from oddspot.detector import Detector
from oddspot.errors import ImageError, UsageError
from oddspot.evaluation.layouts import Case, LabelledSet, find_sets
from oddspot.evaluation.metrics import PixelMetrics, image_metrics
from oddspot.images.readers.dispatch import read
from oddspot.methods.papers.adapter_file import read_adapter
from oddspot.runtime import Runtime
from oddspot.runtime.memo import Memo
from oddspot.support.files import check_folder, replacing
from oddspot.support.progress import Progress, silent

# Draws and variants meet the same test images, and share their features up to this size.
MEMO_BYTES = 2**30
RECORD = "evaluation.json"
Metrics = dict[str, float]


@dataclass(frozen=True)
class Run:
    """One draw of references on one set, and what it scored."""

    variant: str
    set: str
    shots: str
    seed: int
    references: list[str]
    # Empty unless bad examples were asked for.
    bad_shots: str
    bad: list[str]
    metrics: Metrics


def draw(good: Sequence[Path], shots: str, seed: int) -> list[Path]:
    """`shots` is a number or "all"."""
    if shots == "all":
        return list(good)
    return [good[index] for index in np.random.default_rng(seed).permutation(len(good))[: int(shots)]]


def draw_bad(labelled: LabelledSet, count: int, seed: int) -> list[Case]:
    """From the test set. A smaller draw is the start of a larger one. At least half of the bad images stay."""
    bad = [case for case in labelled.cases if case.is_bad]
    return [
        bad[index] for index in np.random.default_rng(100 + seed).permutation(len(bad))[: min(count, len(bad) // 2)]
    ]


def _shown(detector: Detector, cases: Sequence[Case], *, with_masks: bool) -> Detector:
    """A copy of the detector that has learned these bad examples too."""
    if not cases:
        return detector
    masks = [case.mask(read(case.image).stored[0].shape[:2]) if with_masks else None for case in cases]
    return copy.copy(detector).add(bad=[case.image for case in cases], bad_masks=masks)


def for_set(settings: Mapping[str, Any], labelled: LabelledSet) -> dict[str, Any]:
    """`{set}` in the object's name stands for the set's folder name, as the papers' tables need."""
    name = Path(labelled.name).name.replace("_", " ")
    return {**settings, "object": settings["object"].replace("{set}", name) if settings.get("object") else None}


def measure(detector: Detector, labelled: LabelledSet, together: bool, progress: Progress = silent) -> Metrics:
    """Scores a set's test images with a fitted detector."""
    cases, pixels = labelled.cases, PixelMetrics()
    results = detector.predict_many([case.image for case in cases], together=together)
    scores, flagged, has_masks = [], [], labelled.has_masks
    for case, result in zip(cases, progress(results, labelled.name, len(cases)), strict=True):
        if result.error:
            raise ImageError(f"{result.path}: {result.error}")
        scores.append(result.score)
        flagged.append(result.is_anomalous)
        if has_masks and (case.masks or not case.is_bad):
            pixels.add(result.map, case.mask(result.shown.size))
    is_bad = np.array([case.is_bad for case in cases])
    return image_metrics(np.array(scores), np.array(flagged), is_bad) | pixels.summary()


def runs_of(
    sets: Sequence[LabelledSet],
    variants: Mapping[str, Mapping[str, Any]],
    shots: Sequence[str],
    bad_shots: Sequence[int],
    bad_masks: bool,
    seeds: int,
    device: str = "auto",
    progress: Progress = silent,
) -> Iterator[Run]:
    """Each variant is `Detector`'s settings, and perhaps `together`."""
    runtime = Runtime(device, Memo(MEMO_BYTES))
    for settings in variants.values():
        if adapter := settings.get("options", {}).get("adapter"):
            trained_on = read_adapter(Path(adapter)).header.sets
            if seen := [one.name for one in sets if one.fingerprint() in trained_on]:
                raise UsageError(f"{adapter} was trained on {seen[0]}, so it cannot be evaluated there")
    for labelled, (variant, settings), count in product(sets, variants.items(), shots):
        settings = for_set(settings, labelled)
        together = settings.pop("together", False)
        for seed in range(1 if count == "all" and not any(bad_shots) else seeds):
            references = draw(labelled.good, count, seed)
            detector = Detector(**settings, device=runtime, progress=progress).fit(references)
            # Every row is scored on the same images: those that no row learns from.
            drawn = draw_bad(labelled, max(bad_shots, default=0), seed)
            rest = replace(labelled, cases=[case for case in labelled.cases if case not in drawn])
            for bad_count in bad_shots or [0]:
                metrics = measure(_shown(detector, drawn[:bad_count], with_masks=bad_masks), rest, together, progress)
                bad, label = [str(case.image) for case in drawn[:bad_count]], str(bad_count) if bad_shots else ""
                yield Run(variant, labelled.name, count, seed, list(map(str, references)), label, bad, metrics)


def _across(runs: Iterable[Metrics], combine: Callable[[list[float]], Any]) -> Metrics:
    """Each metric over the runs that have it."""
    runs = list(runs)
    names = dict.fromkeys(name for metrics in runs for name in metrics)
    return {name: float(combine([metrics[name] for metrics in runs if name in metrics])) for name in names}


def summarise(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Mean and standard deviation over draws: for each set, and for the mean of the sets."""
    rows = []
    for variant, shots, bad_shots in dict.fromkeys((run.variant, run.shots, run.bad_shots) for run in runs):
        group = [run for run in runs if (run.variant, run.shots, run.bad_shots) == (variant, shots, bad_shots)]
        draws = [
            (name, [run.metrics for run in group if run.set == name]) for name in dict.fromkeys(r.set for r in group)
        ]
        if len(draws) > 1:
            seeds = sorted({run.seed for run in group})
            draws.append(("mean", [_across((r.metrics for r in group if r.seed == seed), np.mean) for seed in seeds]))
        rows += [
            {
                "variant": variant,
                "shots": shots,
                "bad_shots": bad_shots,
                "set": name,
                "mean": _across(of, np.mean),
                "spread": _across(of, np.std),
            }
            for name, of in draws
        ]
    return rows


def evaluate(
    dataset: Path,
    out: Path,
    *,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    shots: Sequence[int | str] = (4,),
    bad_shots: Sequence[int | str] = (),
    bad_masks: bool = False,
    seeds: int = 3,
    device: str = "auto",
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Measure accuracy on labelled sets, as `oddspot evaluate` does.

    Parameters
    ----------
    dataset : Path
        A labelled set, or a folder of them.
    out : Path
        Where evaluation.json goes. It is written anew after every draw.
    variants : mapping, optional
        `Detector`'s keywords, and perhaps `together`, under each label.
    shots : sequence of int or "all"
        How many references to draw.
    bad_shots : sequence of int
        How many bad test images to learn from. They are left out of the scoring, and 0 is always run as the baseline.
    bad_masks : bool
        Whether those get their masks.
    seeds : int
        How many draws.

    Returns
    -------
    list of dict
        Each metric's `mean` and `spread` over the draws, by `variant`, `shots` and `set`.
    """
    counts = list(dict.fromkeys(str(count).strip() for count in shots))
    if not all(re.fullmatch(r"all|[1-9][0-9]*", count) for count in counts):
        raise UsageError(f"--shots takes numbers from 1 up or `all`, with commas between, not {','.join(counts)!r}")
    if not all(re.fullmatch(r"[0-9]+", str(count).strip()) for count in bad_shots):
        raise UsageError("--bad-shots takes numbers from 0 up, with commas between")
    bad_counts = sorted({0, *map(int, bad_shots)}) if bad_shots else []
    variants = variants or {"": {}}
    for variant in variants.values():  # A wrong setting must show before hours of work, not after.
        Detector(**{key: value for key, value in variant.items() if key != "together"}, device=device)
    sets, runs = find_sets(Path(dataset)), []
    check_folder(out := Path(out))
    for run in runs_of(sets, variants, counts, bad_counts, bad_masks, seeds, device, progress):
        runs.append(run)
        record = {"settings": variants, "summary": summarise(runs), "runs": [vars(run) for run in runs]}
        with replacing(out / RECORD) as draft:
            draft.write_text(json.dumps(record, indent=1, default=str))
    return summarise(runs)
