"""Puts examples into what a model was given, and takes them out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from oddspot.errors import UsageError
from oddspot.model.examples import Example, unique_names
from oddspot.model.model import Given
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.reading import read_example
from oddspot.sources.discovery import expand


def _without_copies(examples: Iterable[Example], held: Iterable[Example]) -> list[Example]:
    seen, kept = {example.digest for example in held}, []
    for example in examples:
        if example.digest not in seen:
            seen.add(example.digest)
            kept.append(example)
    return kept


def with_examples(given: Given, good: Sequence[Example], bad: Sequence[Example]) -> Given:
    """A copy counts once. An image that was on the other side changes sides, and one given as both is bad."""
    bad = _without_copies(bad, ())
    good = _without_copies(good, bad)
    now_bad, now_good = {one.digest: one for one in bad}, {one.digest for one in good}
    references = [one for one in given.references if one.digest not in now_bad]
    # A bad example that is shown again takes its new type and mask.
    earlier = [now_bad.get(one.digest, one) for one in given.bad if one.digest not in now_good]
    return replace(
        given, references=references + _without_copies(good, references), bad=earlier + _without_copies(bad, earlier)
    )


def find_example(predictor: Predictor, name: str) -> list[Example]:
    """By the name that `info` gives it, the name that it was read under, or as a file or folder on disk."""
    examples = [*predictor.model.references, *predictor.model.bad]
    names = unique_names(examples)
    if name in names:
        return [examples[names.index(name)]]
    alike = [index for index, one in enumerate(examples) if name in (one.name, one.file_name)]
    if len(alike) == 1:
        return [examples[alike[0]]]
    if Path(name).exists():
        # A model keeps no folder names, so a path is known by its pixels.
        digests = {read_example(item, name, predictor.preprocessor).digest for item in expand(name)}
        if found := [one for one in examples if one.digest in digests]:
            return found
    if alike:
        raise UsageError(
            f"{name} could be any of {', '.join(repr(names[index]) for index in alike)}; name one of those"
        )
    raise UsageError(f"the model holds no image called {name}; `oddspot info` lists their names")


def without_examples(predictor: Predictor, names: Iterable[str]) -> Given:
    """Raises `UsageError` for an unknown name, or if no reference would be left."""
    model, gone = predictor.model, {id(one) for name in names for one in find_example(predictor, name)}
    references, bad = ([one for one in side if id(one) not in gone] for side in (model.references, model.bad))
    if not references:
        raise UsageError("a model needs at least one reference")
    zones, first = model.zones, references[0]
    if zones and first is not model.references[0]:
        # Zones are drawn over the first reference, so they move with the part to the one that is now first.
        zones = predictor.divider.zones_over(predictor.picture_of(first, 0), first.size, zones)
    return replace(model.given, references=references, bad=bad, zones=zones)
