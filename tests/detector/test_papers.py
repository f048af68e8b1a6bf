"""The papers' methods with real weights, and their recipes on small random models."""

import numpy as np
import pytest
from helpers.parts import good_parts, part, small

from oddspot import Detector
from oddspot.config import recipes
from oddspot.config.paper_options import CcbOptions
from oddspot.methods.papers.prompts import GENERAL, phrases_for

FAMILIES = {"openai/": "clip", "timm/vit": "open_clip", "google/vit": "vit", "google/siglip": "siglip"}
VARIANTS = {
    f"{name} {label}": variant for name in recipes.names() for label, variant in recipes.read_variants(name).items()
}
BRIEF = {"remp-ad": {"painted": 4, "epochs": 2}, "musc": {"painted": 4, "epochs": 2}, "ccb-tsc": {"steps": 10}}


@pytest.mark.parametrize(
    ("method", "options"),
    [("remp-ad", {"painted": 16, "epochs": 6, "cells": 196}), ("ccb-tsc", {"prompt_interval": 50})],
)
def test_with_real_weights_defects_stand_out_after_training_and_a_good_batch_stays_good(method, options):
    detector = Detector(method=method, object="metal flange", options=options).fit(good_parts())
    good = [part(seed) for seed in range(8, 16)]
    assert sum(result.is_anomalous for result in detector.predict_many(good)) <= 1
    bad = detector.predict(part(7, "stain"))
    assert bad.is_anomalous
    change = np.abs(part(7, "stain") - part(7).astype(int)).max(axis=2) > 30
    assert bad.mask[change].any()


@pytest.mark.parametrize("name", VARIANTS)
def test_every_recipe_runs(name, tiny):
    settings = recipes.merged(VARIANTS[name], {"options": BRIEF[VARIANTS[name]["method"]] | {"cells": 16}})
    together, published = settings.pop("together", False), settings.get("backbone", "google/siglip")
    if family := next((family for start, family in FAMILIES.items() if published.startswith(start)), None):
        settings["backbone"] = tiny(family)[0]
    settings["options"].setdefault("memory_backbone", str(tiny("dinov2")[0]))
    detector = Detector(**settings, device="torch-cpu").fit([small(pixels) for pixels in good_parts(2)])
    results = list(detector.predict_many([small(part(seed)) for seed in (4, 5, 6)], together=together))
    assert len({result.score for result in results}) == 3
    assert all(np.isfinite(result.map).all() for result in results)


def test_many_references_are_held_to_the_banks_budget(tiny):
    options = {"memory_backbone": "same", "language": False, "cells": 16, "bank": 40}
    pictures = np.random.default_rng(0).integers(0, 255, (30, 56, 56, 3), np.uint8)
    detector = Detector(method="remp-ad", backbone=tiny("dinov2")[0], options=options, device="torch-cpu").fit(pictures)
    assert detector.model.state.bank.shape[1] == 40


@pytest.mark.parametrize("name", ["brain MRI", "liver CT", "retinal OCT", "chest x-ray", "histopathology slide"])
def test_medical_objects_have_prompts_of_their_own(name):
    phrases = phrases_for(name, CcbOptions())
    assert all(name in phrase for phrase in phrases.normal + phrases.abnormal)
    assert phrases.abnormal[0] != GENERAL.abnormal[0].format(name)
    assert phrases_for(name, CcbOptions(abnormal_prompts=["odd {}"])).abnormal == (f"odd {name}",)
