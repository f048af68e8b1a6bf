"""Test-time self-calibration: CCB/TSC, equations 12 to 17."""

from collections.abc import Callable, Sequence

import numpy as np

from oddspot.config.tsc_options import Operator

# The graph holds 30% of all pairs. Past this many images it is built on random parts of the batch,
# each of which has the whole batch's make-up, so that time and memory grow in proportion.
EXACT_UP_TO = 2000


def cosine_graph(features: np.ndarray) -> np.ndarray:
    """Equation 12."""
    features = features.astype(np.float64)
    features /= np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)
    return features @ features.T


def neighbour_counts(similarity: np.ndarray, least: int, theta: float) -> np.ndarray:
    """Equation 13."""
    return np.maximum(least, (similarity > theta).sum(axis=1) - 1).clip(max=len(similarity) - 1)


def adjacency(similarity: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Equation 14, with no self-loops. Images tied with the last neighbour are all kept."""
    others = similarity.copy()
    np.fill_diagonal(others, -np.inf)
    last = np.sort(others, axis=1)[np.arange(len(others)), -counts]
    return np.where(others >= last[:, None], others.clip(min=1e-9), 0)


def _settle(step: np.ndarray, scores: np.ndarray, alpha: float) -> np.ndarray:
    """The fixed point of `s = alpha * step @ s + (1 - alpha) * scores`."""
    return np.linalg.solve(np.eye(len(step)) - alpha * step, (1 - alpha) * scores)


def _pagerank(graph: np.ndarray, scores: np.ndarray, alpha: float) -> np.ndarray:
    """Equation 15."""
    return _settle(graph / graph.sum(axis=1, keepdims=True), scores, alpha)


def _knn(graph: np.ndarray, scores: np.ndarray, _alpha: float) -> np.ndarray:
    return (scores + graph @ scores) / (1 + graph.sum(axis=1))


def _laplacian(graph: np.ndarray, scores: np.ndarray, alpha: float) -> np.ndarray:
    graph = (graph + graph.T) / 2
    degrees = graph.sum(axis=1)
    return _settle(np.eye(len(graph)) - (np.diag(degrees) - graph) / degrees.mean(), scores, alpha)


def _label_propagation(graph: np.ndarray, scores: np.ndarray, alpha: float) -> np.ndarray:
    graph = (graph + graph.T) / 2
    roots = np.sqrt(graph.sum(axis=1))
    # These rows do not sum to 1, so a level that all scores share would come out as each image's degree.
    return scores.mean() + _settle(graph / np.outer(roots, roots), scores - scores.mean(), alpha)


OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray, float], np.ndarray]] = {
    "pagerank": _pagerank,
    "knn": _knn,
    "laplacian": _laplacian,
    "label-propagation": _label_propagation,
}


def rescale(calibrated: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Equation 17. Where propagation left nothing but rounding noise, the scores stand."""
    if np.ptp(calibrated) <= 1e-9 * np.ptp(scores):
        return scores
    return (calibrated - calibrated.min()) / np.ptp(calibrated) * np.ptp(scores) + scores.min()


def self_calibrate(
    scores: np.ndarray,
    features: np.ndarray,
    operator: Operator = "pagerank",
    neighbours: Sequence[int] = (11, 13, 15),
    percentile: float = 70,
    alpha: float = 0.9,
    weights: Sequence[float] = (),
) -> np.ndarray:
    """(images,) scores and (images, width) global features, to calibrated scores over the same range.

    `weights` go with the counts in `neighbours`. With none, all weigh the same.
    """
    scores = np.asarray(scores, np.float64)
    if len(scores) < 2 or np.ptp(scores) == 0:
        return scores
    calibrated = np.empty_like(scores)
    shuffled = np.random.default_rng(0).permutation(len(scores))
    for part in np.array_split(shuffled, 1 if len(scores) <= EXACT_UP_TO else 2 * len(scores) // EXACT_UP_TO):
        similarity = cosine_graph(features[part])
        theta = float(np.percentile(similarity, percentile))
        graphs = (adjacency(similarity, neighbour_counts(similarity, least, theta)) for least in neighbours)
        settled = [OPERATORS[operator](graph, scores[part], alpha) for graph in graphs]
        # Equation 16.
        calibrated[part] = np.average(settled, axis=0, weights=weights or None)
    return rescale(calibrated, scores)
