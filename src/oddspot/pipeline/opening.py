"""From a model file to a model that this release can run."""

import logging
from pathlib import Path

from oddspot.backbones.weights import register_weights
from oddspot.methods import method_named
from oddspot.model import file as model_file
from oddspot.model.file import Outdated, Stored
from oddspot.model.model import Model
from oddspot.pipeline.fitting import fit_model
from oddspot.runtime import Runtime
from oddspot.support.progress import Progress, silent


def _fitted_again(old: Outdated, runtime: Runtime, progress: Progress) -> Model:
    salvaged = method_named(old.given.settings.method).salvaged(old.state)
    model = fit_model(old.given, runtime, progress, salvaged=salvaged)
    if not model.chosen:
        return model
    # Scores are on a new scale, so the user's threshold keeps its ratio to the fitted one.
    ratio = model.chosen.threshold / old.fitted_threshold
    return model.with_threshold(ratio * model.calibration.fitted, model.chosen.how)


def open_model(path: Path, weights: Path | None, runtime: Runtime, progress: Progress = silent) -> tuple[Model, Stored]:
    """The model, and what its file held. `weights` is a folder for a machine that cannot download them."""
    stored = model_file.load(path)
    given = stored.model.given
    register_weights(given.backbones.values(), weights)
    if isinstance(stored.model, Model):
        return stored.model, stored
    logging.getLogger("oddspot").warning(
        "Method %s has changed since %s was saved, so it is fitted again from the references that it holds.",
        given.settings.method,
        path.name,
    )
    return _fitted_again(stored.model, runtime, progress), stored
