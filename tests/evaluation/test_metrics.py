import numpy as np
import pytest
from adeval import EvalAccumulator
from sklearn import metrics

from oddspot.evaluation.metrics import PixelMetrics, image_metrics


def by_scikit_learn(labels, scores):
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    best_f1 = (2 * precision * recall / (precision + recall).clip(min=1e-12)).max()
    return metrics.roc_auc_score(labels, scores), metrics.average_precision_score(labels, scores), best_f1


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_image_metrics_match_scikit_learn_with_and_without_ties(decimals):
    random = np.random.default_rng(0)
    is_bad = random.random(200) < 0.3
    scores = (random.normal(size=200) + is_bad).round(decimals)
    ours = image_metrics(scores, scores > 1, is_bad)
    assert [ours[f"image_{name}"] for name in ("auroc", "ap", "f1")] == pytest.approx(by_scikit_learn(is_bad, scores))
    assert ours["caught"] == metrics.recall_score(is_bad, scores > 1)
    assert ours["false_alarms"] == pytest.approx(1 - metrics.recall_score(~is_bad, scores <= 1))


@pytest.mark.filterwarnings("ignore::RuntimeWarning:adeval")
def test_pixel_metrics_match_scikit_learn_and_adeval(monkeypatch):
    monkeypatch.setattr(np, "trapz", np.trapezoid, raising=False)  # adeval uses NumPy 1's name.
    masks = np.zeros((4, 64, 64), bool)
    masks[1, 5:9, 5:9] = masks[1, 30:60, 20:50] = masks[2, 10:20, 40:44] = masks[3, :3] = True
    maps = (np.random.default_rng(0).normal(5, 1, masks.shape) + masks * np.linspace(2, 0.3, 64)[:, None]).astype("f")
    ours, theirs = PixelMetrics(), EvalAccumulator(0, 12, 0, 12)
    for values, mask in zip(maps, masks, strict=True):
        ours.add(values, mask if mask.any() else None)
        theirs.add_anomap(values, mask.astype(np.uint8))
        theirs.add_image(float(values.mean()), int(mask.any()))
    auroc, _, f1 = by_scikit_learn(masks.ravel(), maps.ravel())
    expected = {"pixel_auroc": auroc, "pixel_f1": f1, "pro": theirs.summary()["p_aupro"]}
    assert ours.summary() == pytest.approx(expected, abs=0.002)
