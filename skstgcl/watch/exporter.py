"""The watcher's findings and its own health, as Prometheus metrics."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skstgcl.streaming import Incident
from skstgcl.watch import routes
from skstgcl.watch.config import Config
from skstgcl.watch.ledger import Entry
from skstgcl.watch.state import State

_MOST_SECONDS_BEHIND = 600  # as in the rule SkstgclWatcherStalled
FAILURES = {
    "query": "Polls of Prometheus in which any query failed.",
    "refit": "Refits that failed, or whose model was clearly worse.",
    "save": "Writes to the state folder that failed.",
}


class Exporter(Collector):
    """Scrapes come on other threads, so they see only what ``publish`` has finished."""

    def __init__(self, config: Config, clock: Callable[[], float]) -> None:
        self.failures = Counter(dict.fromkeys(FAILURES, 0))
        self.is_up: dict[str, bool] = {}  # by query; replaced whole
        self._config, self._clock = config, clock
        self._findings: list[Metric] = []
        self._last_row_at, self._fitted_at = clock(), float("nan")

    def publish(self, state: State, incidents: list[tuple[Entry, Incident]]) -> None:
        self._findings = [*_scores(state), *_incidents(state, incidents, self._config.routes)]
        self._fitted_at = state.fitted_at.timestamp()
        if state.stream.last_time is not None:
            self._last_row_at = state.stream.last_time.timestamp()

    def unreadiness(self) -> str | None:
        config, age = self._config, self._clock() - self._last_row_at
        if not self._findings:
            return "It has no model yet."
        is_behind = age - (config.step + config.delay).total_seconds() > _MOST_SECONDS_BEHIND
        return f"The last row that it scored is {age:.0f} s old." if is_behind else None

    def collect(self) -> Iterator[Metric]:
        yield from self._findings
        now, config = self._clock(), self._config
        for name, text, value in [
            ("last_row_age", "Since the last row that was scored.", now - self._last_row_at),
            ("model_age", "Since the model was fitted; NaN before.", now - self._fitted_at),
            ("step", "Between rows.", config.step.total_seconds()),
            ("delay", "For which a row waits for late samples.", config.delay.total_seconds()),
        ]:
            yield GaugeMetricFamily(f"skstgcl_{name}_seconds", text, value)
        text = "0 if the query fails, or finds no series where it should."
        queries = GaugeMetricFamily("skstgcl_query_up", text, labels=["query"])
        for name, is_up in self.is_up.items():
            queries.add_metric([name], is_up)
        yield queries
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


def _incidents(
    state: State, incidents: list[tuple[Entry, Incident]], own: list[routes.Route]
) -> Iterator[Metric]:
    texts = {
        "": "1 for each open incident, with the service to blame and its leading metric.",
        "_severity": "The harm at its worst, where 1 is one service's work lost entirely.",
        "_start_timestamp_seconds": "The time of its first flagged row.",
        "_observed": "The leading metric at its worst; NaN if the service is silent.",
        "_expected": "What was expected of the leading metric then.",
        "_time_left_seconds": "Until what it drains runs out; NaN if nothing is known to.",
    }
    gauges = [GaugeMetricFamily(f"skstgcl_incident{end}", text) for end, text in texts.items()]
    links = GaugeMetricFamily("skstgcl_incident_links", "1, with the links for its service.")
    # The words change as an incident goes on, so they must not be labels of its alert.
    text = "The time of the last row, with the incident in words."
    words = GaugeMetricFamily("skstgcl_incident_summary", text)
    row_time = last.timestamp() if (last := state.stream.last_time) else 0
    for entry, incident in incidents:
        details = incident.explanation.details.reindex([(entry.service, entry.metric)]).iloc[0]
        # A rate fades for a few rows before it vanishes, which is not what happened to the service.
        observed = float("nan") if details.direction == "silent" else details.observed
        left = float("nan") if incident.time_left is None else incident.time_left.total_seconds()
        values = 1, incident.severity, entry.start / 1e9, observed, details.expected, left
        named = {"id": str(entry.id), "service": entry.service}
        labels = named | {"metric": entry.metric, "urgency": entry.urgency}
        labels |= routes.labels_of(entry.service, own)
        for gauge, value in zip(gauges, values, strict=True):
            gauge.add_sample(gauge.name, labels, value)
        wording = {
            "urgency": entry.urgency,
            "headline": incident.headline,
            "summary": incident.summary,
        }
        words.add_sample(words.name, named | wording, row_time)
        if addresses := routes.links_of(entry.service, own):
            links.add_sample(links.name, named | addresses, 1)
    yield from [*gauges, links, words]
    yield CounterMetricFamily("skstgcl_incidents", "Incidents that opened.", state.ledger.n_opened)
    text = "Pages that were over by the time that the watcher caught up with them."
    yield CounterMetricFamily("skstgcl_missed_incidents", text, state.ledger.n_missed)
