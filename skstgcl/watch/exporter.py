"""The watcher's findings and its own health, as Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skstgcl.streaming import Incident
from skstgcl.watch.config import Config
from skstgcl.watch.ledger import Entry
from skstgcl.watch.state import State

FAILURES = {
    "query": "Polls of Prometheus that failed.",
    "refit": "Refits that failed, or whose model was clearly worse.",
    "save": "Writes to the state folder that failed.",
}


class Exporter(Collector):
    """Scrapes come on other threads, so they see only what ``publish`` has finished."""

    def __init__(self, config: Config) -> None:
        self.failures = Counter(dict.fromkeys(FAILURES, 0))
        self._config = config
        self._findings: list[Metric] = []
        self._last_row_at, self._fitted_at = time.time(), float("nan")

    def publish(self, state: State, incidents: list[tuple[Entry, Incident]]) -> None:
        self._findings = [*_scores(state), *_incidents(state, incidents)]
        self._fitted_at = state.fitted_at.timestamp()
        if state.stream.last_time is not None:
            self._last_row_at = state.stream.last_time.timestamp()

    def collect(self) -> Iterator[Metric]:
        yield from self._findings
        now, config = time.time(), self._config
        for name, text, value in [
            ("last_row_age", "Since the last row that was scored.", now - self._last_row_at),
            ("model_age", "Since the model was fitted; NaN before.", now - self._fitted_at),
            ("step", "Between rows.", config.step.total_seconds()),
            ("delay", "For which a row waits for late samples.", config.delay.total_seconds()),
        ]:
            yield GaugeMetricFamily(f"skstgcl_{name}_seconds", text, value)
        for name, text in FAILURES.items():
            yield CounterMetricFamily(f"skstgcl_{name}_failures", text, self.failures[name])


def _scores(state: State) -> Iterator[Metric]:
    stream, text = state.stream, "In the last row. Near 0 is usual, and lower is more anomalous."
    scores = GaugeMetricFamily("skstgcl_score", text, labels=["service"])
    for service, score in stream.node_scores.items():
        scores.add_metric([str(service)], score)
    yield scores
    yield GaugeMetricFamily("skstgcl_system_score", text, stream.last_score)
    yield GaugeMetricFamily("skstgcl_threshold", "A lower system score alarms.", stream.offset)
    text = "Series that the model has not learned yet."
    yield GaugeMetricFamily("skstgcl_unscored_series", text, len(stream.unscored))


def _incidents(state: State, incidents: list[tuple[Entry, Incident]]) -> Iterator[Metric]:
    texts = {
        "": "1 for each open incident, with the service to blame and its leading metric.",
        "_severity": "The harm at its worst, where 1 is one service's work lost entirely.",
        "_start_timestamp_seconds": "The time of its first flagged row.",
        "_observed": "The leading metric at its worst; NaN if the service is silent.",
        "_expected": "What was expected of the leading metric then.",
    }
    labels = ["id", "service", "metric"]
    gauges = [GaugeMetricFamily(f"skstgcl_incident{s}", t, labels=labels) for s, t in texts.items()]
    for entry, incident in incidents:
        details = incident.explanation.details.reindex([(entry.service, entry.metric)]).iloc[0]
        # A rate fades for a few rows before it vanishes, which is not what happened to the service.
        observed = float("nan") if details.direction == "silent" else details.observed
        values = 1, incident.severity, entry.start / 1e9, observed, details.expected
        for gauge, value in zip(gauges, values, strict=True):
            gauge.add_metric([str(entry.id), entry.service, entry.metric], value)
    yield from gauges
    yield CounterMetricFamily("skstgcl_incidents", "Incidents that opened.", state.ledger.n_opened)
    text = "Incidents that were over by the time that the watcher caught up with them."
    yield CounterMetricFamily("skstgcl_missed_incidents", text, state.ledger.n_missed)
