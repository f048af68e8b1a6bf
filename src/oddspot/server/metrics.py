"""What Prometheus reads about the line's scoring requests."""

from collections import deque
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

RECENT = 200


class Metrics:
    """With several models, each figure has a `model` label."""

    def __init__(self, models: Sequence[str]) -> None:
        self.registry = registry = CollectorRegistry()
        self._labels = labels = ["model"] if len(models) > 1 else []
        self._recent: dict[str, deque[bool]] = {model: deque(maxlen=RECENT) for model in models}
        self._verdicts = Counter(
            "oddspot_verdicts", "Inputs posted to /api/score.", ["verdict", *labels], registry=registry
        )
        self._seconds = Histogram("oddspot_score_seconds", "Time to score, with any wait.", labels, registry=registry)
        self._share = Gauge(
            "oddspot_recent_anomalous_share", f"Of the last {RECENT} scored.", labels, registry=registry
        )
        ProcessCollector(registry=registry)

    def count(self, model: str, verdict: str, seconds: float) -> None:
        """Notes one request."""
        labels = [model] if self._labels else []
        self._verdicts.labels(verdict, *labels).inc()
        (self._seconds.labels(model) if labels else self._seconds).observe(seconds)
        if verdict != "error":
            (recent := self._recent[model]).append(verdict == "anomalous")
            (self._share.labels(model) if labels else self._share).set(recent.count(True) / len(recent))
