"""The papers' methods with real weights, and their options and documented commands on small random models."""

import json
import re
import shlex
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.command import oddspot
from helpers.parts import good_parts, part, saved, small
from helpers.sets import write_set

from oddspot import Detector, UsageError
from oddspot.calibration.tsc import self_calibrate
from oddspot.config import recipes
from oddspot.config.paper_options import CcbOptions, MuscOptions, RempOptions
from oddspot.config.tsc_options import TscOptions
from oddspot.methods.papers.prompts import GENERAL, phrases_for
from oddspot.methods.papers.scorers import CcbScorer
from oddspot.runtime.tracing import tensors
from oddspot.scoring import ccb
from oddspot.scoring.basics import unit

PAGE = (Path(__file__).parents[2] / "docs/papers.md").read_text(encoding="utf-8")
COMMANDS = [
    line
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    for line in block.replace("\\\n", "").splitlines()
    if line
]
BRIEF = {"remp-ad": {"painted": 2, "epochs": 1}, "musc": {"painted": 2, "epochs": 1}, "ccb-tsc": {"steps": 3}}
GOOD = [small(pixels) for pixels in good_parts(3)]
QUERIES = [small(part(4)), small(part(5)), small(part(6, "crack")), small(part(7, "stain"))]


@pytest.fixture(scope="module")
def real_ccb():
    return Detector(method="ccb-tsc", object="metal flange", options={"prompt_interval": 50}).fit(good_parts())


@pytest.fixture(scope="module")
def real_remp():
    options = {"painted": 16, "epochs": 6, "cells": 196, "turned_views": 8}
    return Detector(method="remp-ad", object="metal flange", options=options).fit(good_parts())


@pytest.fixture(scope="module")
def fit_tiny(tiny):
    def fit(method, **options):
        options = BRIEF[method] | {"cells": 36, "memory_backbone": str(tiny("dinov2")[0])} | options
        return Detector(method=method, backbone=tiny("clip")[0], options=options, device="torch-cpu").fit(GOOD)

    return fit


def features_of(detector, pixels):
    method = detector._predictor.method
    return method.encode(detector._predictor.preprocessor.shrink(pixels, ()))


def matched(detector, pixels, state=None, allowed=None, **options):
    """What CCB/TSC's scorer gives, with some of a fitted model's options or state changed."""
    state = state or detector.model.state
    allowed = np.ones(len(state.views), np.float32) if allowed is None else np.array(allowed, np.float32)
    scorer = CcbScorer(CcbOptions(**detector.settings.options | options), has_text=True)
    return scorer(tensors(features_of(detector, pixels) | state.arrays() | {"allowed": allowed}))


@pytest.mark.parametrize("name", ["real_remp", "real_ccb"])
def test_with_real_weights_defects_stand_out_after_training_and_a_good_batch_stays_good(name, request):
    detector = request.getfixturevalue(name)
    good = [part(seed) for seed in range(8, 16)]
    assert sum(result.is_anomalous for result in detector.predict_many(good)) <= 1
    bad = detector.predict(part(7, "stain"))
    assert bad.is_anomalous
    change = np.abs(part(7, "stain") - part(7).astype(int)).max(axis=2) > 30
    assert bad.mask[change].any()


def test_trained_centroids_differ_and_move_different_patches_differently(real_ccb):
    weights = tensors(real_ccb.model.state.arrays())
    patches = tensors(features_of(real_ccb, part(7, "stain")))["local"][None]
    assignment = ccb.assign(patches, weights["ccb_predict"], 0.1, 1)
    centroids = unit(ccb.weighted_average(patches, assignment))[0, assignment[0].sum(dim=0) > 1]
    assert len(centroids) >= 10
    assert (centroids @ centroids.T).mean() < 0.95

    moves = (ccb.consult(patches, weights) - patches)[0]
    assert (unit(moves) @ unit(moves).T).min() < 0.8
    strengths = torch.linalg.svdvals(moves)
    assert (strengths > 0.02 * strengths[0]).sum() >= 5


def test_the_text_branch_has_a_say_in_the_score(real_ccb):
    def text_probability(pixels):
        """The harmonic mean's other term."""
        fused, memory = (matched(real_ccb, pixels, language=on)["fused_score"].item() for on in (True, False))
        return 1 / (2 / fused - 1 / memory)

    noise = np.random.default_rng(0).integers(0, 255, part(4).shape, np.uint8)
    probabilities = [text_probability(pixels) for pixels in (part(4), noise)]
    assert probabilities[0] == pytest.approx(0.2, abs=0.08)
    assert probabilities[1] > 2 * probabilities[0]


def test_every_memory_layer_goes_through_ccb_on_both_sides(fit_tiny):
    with_ccb, without = fit_tiny("ccb-tsc"), fit_tiny("ccb-tsc", ccb=False)
    changes = np.abs(with_ccb.model.state.bank - without.model.state.bank).max(axis=(1, 2))
    assert len(changes) == 2
    assert changes.min() > 0.01
    assert with_ccb.predict(GOOD[0]).score < 0.02 * with_ccb.predict(QUERIES[0]).score


def test_a_left_out_reference_has_no_part_in_the_texts_centre(fit_tiny):
    detector = fit_tiny("ccb-tsc")
    state = replace(detector.model.state, pull=np.zeros(1, np.float32))
    other = replace(state, summaries=state.summaries * np.array([-1, 1, 1], np.float32)[:, None, None])
    left_out, kept = (
        [matched(detector, GOOD[0], one, allowed)["fused_score"].item() for one in (state, other)]
        for allowed in ([0, 1, 1], [1, 1, 1])
    )
    assert left_out[0] == left_out[1]
    assert kept[0] != kept[1]


@pytest.mark.parametrize("graph", ["global", "memory"])
def test_tsc_takes_its_numbers_and_its_graph_from_the_options(fit_tiny, graph):
    numbers = {"neighbours": [1, 2], "neighbour_weights": [1, 3], "percentile": 95, "alpha": 0.5}
    detector = fit_tiny("ccb-tsc", graph=graph, **numbers)
    features = [features_of(detector, pixels) for pixels in QUERIES]
    nodes = np.array([one["image"] if graph == "global" else one["classes"][-1] for one in features])
    alone = np.array([detector.predict(pixels).score for pixels in QUERIES])
    expected = self_calibrate(alone, nodes, "pagerank", (1, 2), 95, 0.5, (1, 3))
    assert [result.score for result in detector.predict_many(QUERIES)] == pytest.approx(expected, rel=1e-4)


CHANGES = {
    "remp-ad": {
        **{"gpr": False, "ctb": False, "reweight": False, "regions": False, "normed_memory": False},
        **{"sparsity": 0.9, "peak_patches": 1, "logit_scale": 20, "text_weight": 0.6, "map_text_weight": 0.1},
        **{"prior_share": 0.5, "prior_cut": 0.9, "prior_weights": [2, 0.5], "reweighted_depths": [0.25]},
        **{"language_cut": 0.9, "region_weight": 0.9, "memory_depths": [0.25], "turned_views": 0},
    },
    "musc": {"neighbourhoods": [1], "closest_share": 1},
    "ccb-tsc": {
        **{"ccb": False, "vv_attention": False, "projector": False, "global_loss": False, "refined_memory": False},
        **{"centred_text": False, "each_negative": True, "centroids": 3, "temperature": 1, "iterations": 0},
        **{"ccb_gain": 2, "usual_probability": 0.5, "patch_text_weight": 1, "logit_scale": 5, "learning_rate": 0.01},
        **{"patch_weight": 3, "triplet_weight": 30, "global_weight": 3, "alignment_weight": 100},
        **{"context_tokens": 2, "learned_prompts": 3, "prompt_interval": 1},
    },
}
# Where parts act on a small random model: masks that hold regions, and a triplet that is not yet met.
ACTIVE = {"remp-ad": {"language_cut": 0, "sparsity": 0.75}, "musc": {}, "ccb-tsc": {"margin": 1}}


@pytest.mark.parametrize("method", CHANGES)
def test_each_option_changes_the_result(fit_tiny, method):
    def outcome(**options):
        result = fit_tiny(method, **ACTIVE[method] | options).predict(QUERIES[-1])
        return np.append(result.map, result.score)

    usual = outcome()
    assert [name for name, value in CHANGES[method].items() if np.array_equal(outcome(**{name: value}), usual)] == []


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("default", {"neighbour_weights": [1, 2]}, "one weight for each count"),
        ("default", {"alpha": 1}, "alpha"),
        ("ccb-tsc", {"neighbours": [0]}, "neighbours"),
        ("musc", {"neighbourhoods": [2]}, "odd number"),
    ],
)
def test_numbers_that_make_no_sense_are_refused(method, options, message):
    with pytest.raises(UsageError, match=message):
        Detector(method=method, options=options)


def test_given_options_win_over_the_published_ones_and_given_depths_hold_for_the_memory():
    options = RempOptions(as_published=True, text_weight=0.3, depths=[0.5])
    assert (options.prior_cut, options.turned_views, options.text_weight) == (0.5, 0, 0.3)
    assert options.memory_depths == (0.5,)
    assert RempOptions(**options.model_dump()) == options
    assert (CcbOptions().logit_scale, CcbOptions(centred_text=False).logit_scale) == (100, 4.6)


def test_the_page_names_every_option_and_runs_every_recipe():
    kinds = (RempOptions, MuscOptions, CcbOptions, TscOptions)
    options = {name for kind in kinds for name in kind.model_fields} - {"cues", "int8"}
    assert [name for name in sorted(options) if not re.search(rf"`(--)?{name}\b", PAGE)] == []
    assert [name for name in recipes.names() if not any(name in shlex.split(line) for line in COMMANDS)] == []


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    """What the page's commands name. They run in order, as one trains the adapter for the next."""
    root = tmp_path_factory.mktemp("papers")
    for seed, name in enumerate(("visa", "mvtec", "bmad")):
        write_set(root / name, first_seed=seed)
    for index, pixels in enumerate(GOOD):
        saved(pixels, root / f"good/{index}.png")
    return root


def test_every_command_on_the_page_runs(users_folder, tiny, monkeypatch):
    monkeypatch.chdir(users_folder)
    for command in COMMANDS:
        words = shlex.split(command)[1:]
        given = {name: [value for word, value in pairwise(words) if word == name] for name in words}
        variants = recipes.combine(given.get("--settings", ()), {})
        method = given.get("--method", [next(iter(variants.values())).get("method")])[0]
        options = BRIEF[method] | {"cells": 16, "memory_backbone": "same"}
        words += [
            "--backbone",
            tiny("clip")[0],
            "--device",
            "torch-cpu",
            *(f"--set={n}={v}" for n, v in options.items()),
        ]
        ran = oddspot(*words, *(["--seeds", 1] if words[0] == "evaluate" else []))
        assert ran.status == 0, f"{command}: {ran.err}"
        if words[0] == "evaluate":
            runs = json.loads((Path(given["--out"][0]) / "evaluation.json").read_text())["runs"]
            assert {run["variant"] for run in runs} == set(variants)
            assert all(0 <= run["metrics"]["pixel_auroc"] <= 1 for run in runs)


@pytest.mark.parametrize("paper", ["remp-ad-paper", "ccb-tsc-paper"])
def test_either_papers_settings_go_before_any_recipe(paper):
    for name in recipes.names():
        for variant in recipes.combine([paper, name], {}).values():
            assert Detector(**{key: value for key, value in variant.items() if key != "together"}).settings.method


@pytest.mark.parametrize("label", ["ResNet-50 + CCB + TSC", "ViT-B/16 + CCB + TSC"])
def test_ccb_and_tsc_run_on_backbones_without_text(label, tiny):
    settings = recipes.merged(recipes.read_variants("ccb-tsc-table-8")[label], {"options": {"steps": 12, "cells": 16}})
    settings |= {"backbone": tiny("vit")[0]} if "ViT" in label else {}
    results = list(Detector(**settings, device="torch-cpu").fit(GOOD).predict_many(QUERIES))
    assert len({result.score for result in results}) == len(QUERIES)
    assert all(np.isfinite(result.map).all() for result in results)


def test_turned_views_let_a_turned_part_pass_and_leave_with_their_reference(fit_tiny):
    detector = fit_tiny("remp-ad", language=False)
    assert len(detector.model.state.views) == 8 * len(GOOD)
    assert detector.predict(np.rot90(GOOD[0])).score == pytest.approx(detector.predict(GOOD[0]).score, rel=0.05)
    # By the nearest patch alone. A prototype's distance differs from view to view, by chance in a random network.
    turned = np.rot90(detector._predictor.preprocessor.shrink(GOOD[0], ()))
    with_views, without = (
        fit_tiny("remp-ad", language=False, gpr=False, **more).predict(turned).score
        for more in ({}, {"turned_views": 0})
    )
    assert abs(with_views) < 0.05 * without
    state = detector.model.state
    seen = detector._predictor.method.match(features_of(detector, GOOD[0]), state, np.array([0, 1, 1], np.float32))
    assert 0 not in state.views[seen["view"], 0]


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
