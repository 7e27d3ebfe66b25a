"""Prometheus metrics. A label never holds text from a request, and each metric has a bounded number of series."""

import os

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, Counter, Gauge, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.responses import Response

from ...guards.contracts import Verdict

MAX_SERIES = 5000
OTHER = "(other)"
NO_MODEL = "(none)"  # stands for every name that has no contract


class BoundedCounter:
    """Once it has `MAX_SERIES` series, new ones are counted with `OTHER` for all labels that are not `closed`."""

    def __init__(self, name: str, description: str, labels: tuple[str, ...], closed: tuple[str, ...] = ()) -> None:
        self._counter = Counter(name, description, labels)
        self._kept = [label in closed for label in labels]
        self._series: dict[tuple[str, ...], Counter] = {}

    def count(self, *values: str) -> None:
        series = self._series.get(values)
        if series is None:
            if len(self._series) >= MAX_SERIES:
                values = tuple(value if kept else OTHER for value, kept in zip(values, self._kept, strict=True))
            series = self._series[values] = self._counter.labels(*values)
        series.inc()


VERDICTS = BoundedCounter("shapegate_verdicts", "Requests, by verdict", ("model", "verdict"), closed=("verdict",))
VIOLATIONS = BoundedCounter("shapegate_violations", "Rules that requests broke", ("model", "guard"))
UPSTREAM_FAILURES = Counter("shapegate_upstream_failures", "Requests that the model server failed", ["failure"])
JOBS = Counter("shapegate_jobs", "Jobs given to worker processes", ["outcome"])
JOBS_PENDING = Gauge("shapegate_jobs_pending", "Jobs that are running or waiting", multiprocess_mode="livesum")
DATABASE_FAILURES = Counter("shapegate_database_failures", "Failed attempts to look for new contracts")


def count_violations(model: str, verdict: Verdict) -> None:
    """A guard's label is its rule, which comes from the contract, or else the kind of fault, such as `rank`."""
    for label in {violation.rule or violation.kind for violation in verdict.violations}:
        VIOLATIONS.count(model, label[:120])


def metrics_response() -> Response:
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # several processes serve one port
        registry = CollectorRegistry()
        MultiProcessCollector(registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
