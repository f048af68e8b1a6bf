import json

import numpy as np
import pytest
from helpers.command import oddspot
from helpers.sets import write_set

from oddspot import Detector
from oddspot.evaluation.adapter_training import train_adapter
from oddspot.methods.papers.adapter_file import read_adapter


def record_in(folder):
    return json.loads((folder / "evaluation.json").read_text())


def test_evaluate_prints_a_table_and_names_its_references(tmp_path):
    for index, name in enumerate("ab"):
        write_set(tmp_path / "sets" / name, first_seed=index)
    ran = oddspot("evaluate", tmp_path / "sets", "--shots", "1,2", "--seeds", 2, "--preset", "fast", "--out", tmp_path)
    assert ran.status == 0
    assert "PRO" in ran.out
    record = record_in(tmp_path)
    assert [len(run["references"]) for run in record["runs"]] == [1, 1, 2, 2] * 2
    assert [row["set"] for row in record["summary"]] == ["a", "b", "mean"] * 2
    assert record["summary"][-1]["mean"]["image_auroc"] == 1
    assert record["summary"][-1]["mean"]["pixel_auroc"] > 0.95


def test_bad_shots_come_from_the_test_set_and_every_row_is_scored_without_them(tmp_path, monkeypatch):
    scored, predict_many = [], Detector.predict_many

    def watched(detector, images, **options):
        scored.append((len(detector.model.bad), list(map(str, images))))
        return predict_many(detector, images, **options)

    monkeypatch.setattr(Detector, "predict_many", watched)
    words = ("--bad-shots", 1, "--bad-masks", "--seeds", 1, "--set", "cells=36", "--out", tmp_path)
    assert "Bad shots" in oddspot("evaluate", write_set(tmp_path / "set"), *words).out
    baseline, taught = record_in(tmp_path)["runs"]
    assert ([count for count, _ in scored], baseline["bad"], len(taught["bad"])) == ([0, 1], [], 1)
    assert scored[0][1] == scored[1][1]
    assert taught["bad"][0] not in scored[0][1]


@pytest.mark.parametrize(("name", "least"), [("industrial/toothbrush", 0.97), ("medical/lung_histology", 0.9)])
def test_real_images(data, name, least, tmp_path):
    assert oddspot("evaluate", data / name, "--seeds", 1, "--out", tmp_path).status == 0
    assert record_in(tmp_path)["summary"][0]["mean"]["image_auroc"] > least


def test_an_adapter_resumes_to_the_same_weights_and_is_never_evaluated_on_its_own_set(tiny, tmp_path):
    folder, auxiliary, other = tiny("clip")[0], write_set(tmp_path / "aux"), write_set(tmp_path / "other", first_seed=1)
    words = ("--backbone", folder, "--set", "memory_backbone=same", "--device", "torch-cpu")
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    assert oddspot("train-adapter", auxiliary, "-o", whole, *words).status == 0

    settings = {"method": "remp-ad", "backbone": folder, "options": {"memory_backbone": "same"}}
    next(train_adapter(auxiliary, resumed, settings, device="torch-cpu"))
    use = ("--method", "remp-ad", "--adapter", resumed, "--shots", 1, "--seeds", 1, "--out", tmp_path, *words)
    assert "partly trained" in oddspot("evaluate", other, *use).err
    assert oddspot("train-adapter", auxiliary, "-o", resumed, "--resume", *words).out.count("Epoch") == 2

    first, second = read_adapter(whole), read_adapter(resumed)
    assert np.array_equal(first.arrays["adapter_weight"], second.arrays["adapter_weight"])
    assert first.header.losses[-1] < first.header.losses[0]
    assert oddspot("evaluate", other, *use).status == 0
    assert "was trained on aux" in oddspot("evaluate", auxiliary, *use).err
