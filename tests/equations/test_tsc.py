"""TSC, equations 12 to 17."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from oddspot.calibration import tsc


def batch(count):
    random = np.random.default_rng(0)
    is_bad = np.arange(count) % 2 == 1
    features = random.normal(size=(count, 8)) + 2 + 3 * np.outer(is_bad, [1, -1] * 4)
    return is_bad + random.normal(size=count), features, is_bad


def literal(scores, features, neighbours=(11, 13, 15), percentile=70, alpha=0.9, weights=(1, 1, 1)):
    similarity, count = cosine_similarity(features), len(scores)
    theta, settled = np.percentile(similarity, percentile), []
    for least in neighbours:
        graph = np.zeros((count, count))
        for i in range(count):
            others = sorted(set(range(count)) - {i}, key=lambda j: -similarity[i, j])
            for j in others[: max(least, sum(similarity[i, j] > theta for j in others))]:
                graph[i, j] = max(similarity[i, j], 1e-9)
        current = scores
        for _ in range(400):
            current = alpha * (graph / graph.sum(axis=1, keepdims=True)) @ current + (1 - alpha) * scores
        settled.append(current)
    mean = sum(weight * one for weight, one in zip(weights, settled, strict=True))
    return (mean - mean.min()) / (mean.max() - mean.min()) * (scores.max() - scores.min()) + scores.min()


@pytest.mark.parametrize("count", [2, 7, 80])
def test_matches_the_literal_iteration(count):
    scores, features, _ = batch(count)
    np.testing.assert_allclose(tsc.self_calibrate(scores, features), literal(scores, features), atol=1e-8)


def test_every_number_can_be_set():
    scores, features, _ = batch(40)
    numbers = {"neighbours": (2, 9), "percentile": 90, "alpha": 0.6, "weights": (3, 1)}
    found = tsc.self_calibrate(scores, features, **numbers)
    np.testing.assert_allclose(found, literal(scores, features, **numbers), atol=1e-8)


@pytest.mark.parametrize("operator", tsc.OPERATORS)
@pytest.mark.parametrize("scores", [[], [0.3], [0.4, 0.4, 0.4]])
def test_one_image_or_equal_scores_pass_through(operator, scores):
    assert tsc.self_calibrate(np.array(scores), np.eye(3)[: len(scores)], operator).tolist() == scores


@pytest.mark.parametrize("operator", tsc.OPERATORS)
def test_each_operator_keeps_the_range_and_cleans_a_noisy_ranking(operator):
    scores, features, is_bad = batch(200)
    found = tsc.self_calibrate(scores, features, operator)
    assert (found.min(), found.max()) == pytest.approx((scores.min(), scores.max()))
    assert roc_auc_score(is_bad, found) > roc_auc_score(is_bad, scores) + 0.1


@pytest.mark.parametrize("operator", tsc.OPERATORS)
def test_a_level_that_all_scores_share_changes_nothing(operator):
    scores, features, _ = batch(60)
    found = tsc.self_calibrate(scores + 100, features, operator)
    np.testing.assert_allclose(found - 100, tsc.self_calibrate(scores, features, operator), atol=1e-8)


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("pagerank", [2 / 3, 1 / 3]),
        ("knn", [0.5, 0.5]),
        ("laplacian", [2 / 3, 1 / 3]),
        ("label-propagation", [2 / 3, 1 / 3]),
    ],
)
def test_each_operator_on_two_joined_images(operator, expected):
    assert tsc.OPERATORS[operator](1 - np.eye(2), np.array([1.0, 0]), 0.5) == pytest.approx(expected)


def test_the_bounded_form_agrees_with_the_exact_one(monkeypatch):
    scores, features, _ = batch(1200)
    exact = tsc.self_calibrate(scores, features)
    monkeypatch.setattr(tsc, "EXACT_UP_TO", 800)
    assert np.corrcoef(tsc.self_calibrate(scores, features), exact)[0, 1] > 0.95
