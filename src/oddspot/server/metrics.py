"""What Prometheus reads about the line's scoring requests."""

from collections import deque

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

RECENT = 200


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._recent: deque[bool] = deque(maxlen=RECENT)
        self._verdicts = Counter("oddspot_verdicts", "Inputs posted to /api/score.", ["verdict"], registry=registry)
        self.seconds = Histogram("oddspot_score_seconds", "Time to score, with any wait.", registry=registry)
        share = Gauge("oddspot_recent_anomalous_share", f"Of the last {RECENT} scored.", registry=registry)
        share.set_function(lambda: self._recent.count(True) / max(1, len(self._recent)))
        ProcessCollector(registry=registry)

    def count(self, verdict: str) -> None:
        self._verdicts.labels(verdict).inc()
        if verdict != "error":
            self._recent.append(verdict == "anomalous")
