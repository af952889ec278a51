"""The configured queries as rows. Each runs alone, so that one that fails costs no other."""

import threading
import warnings
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skstgcl._http import in_thread
from skstgcl.io._names import clean
from skstgcl.io._prometheus import Found, Span, fetch_range
from skstgcl.io._server import Server, Unreachable
from skstgcl.watch import outages
from skstgcl.watch.config import Config, GraphQuery
from skstgcl.watch.shortcut import plain_table
from skstgcl.watch.spelling import exact_table

Reading = dict[str, Any]
"""The ``attrs["reading"]`` of the training rows."""

Errors = dict[str, OSError | ValueError]
"""By the name of the query."""

_ARROW = " -> "
_GRAPH_SPAN, _GRAPH_SAMPLES = pd.Timedelta(days=1), 96
_QUERIES_AT_ONCE = 8
_SECONDS_FOR_THE_TIME = 5.0


class Source:
    """``has_scraped`` says whether the server has ever shown a heartbeat.

    ``faults`` says for each query what was wrong in the latest row that was scored, if anything.
    """

    def __init__(self, config: Config, has_scraped: bool = False) -> None:
        self.config, self.has_scraped = config, has_scraped
        self.faults: dict[str, str | None] = {}
        self._window = outages.longest_window(config.queries.values())

    def newest(self, now: pd.Timestamp) -> pd.Timestamp:
        """The latest row whose samples have had time to arrive."""
        return (now - self.config.delay).floor(self.config.step)

    def server_time(self) -> pd.Timestamp | None:
        """Up to which the server shows data. VictoriaMetrics keeps that 30 s behind its clock."""
        try:
            with self._server(min(self.config.timeout, _SECONDS_FOR_THE_TIME)) as server:
                data = server.ask("query", query="time()")["data"]
            is_scalar = data["resultType"] == "scalar"
            _, seconds = data["result"] if is_scalar else data["result"][0]["value"]
            return pd.Timestamp(round(1000 * float(seconds)), unit="ms", tz="UTC")
        except OSError, ValueError, LookupError, TypeError, OverflowError:
            return None  # the queries report the fault

    def found(self, times: pd.DatetimeIndex, only: str | None = None) -> pd.DataFrame:
        """The rows in which the queries, or ``only`` one, find something. Any error is raised."""
        frame, errors = self.attempt(times, None, [only] if only else self.config.queries)
        for error in errors.values():
            raise error
        return frame

    def attempt(
        self, times: pd.DatetimeIndex, like: Reading | None, names: Collection[str]
    ) -> tuple[pd.DataFrame, Errors]:
        """The rows in which the queries that work find something, and the others' errors."""
        options = self.config.reading | {"like": like}
        service, counters = options.pop("service"), options.pop("counters", None)
        if counters is not None and not like:
            options["counters"] = [name for name in counters if name in names]
        span = Span(times[0], times[-1], self.config.step, service, options)
        turns, errors = threading.Semaphore(_QUERIES_AT_ONCE), Errors()

        def find(name: str) -> Found:
            try:
                with turns:
                    return span.find(self.fetch, name, self.config.queries[name])
            except (OSError, ValueError) as error:
                errors[name] = error
                return Found("", [])

        futures = {name: in_thread(find, name) for name in names}
        found = {name: future.result() for name, future in futures.items()}
        if like and (plain := plain_table(found, times, span.service, like)) is not None:
            return plain, {name: errors[name] for name in names if name in errors}
        table = partial(_table, span, like["services"].split("\n") if like else [])
        try:
            frame = table(found)
        except ValueError:
            nothing = dict.fromkeys(found, Found("", []))
            for name in names:
                try:
                    table(nothing | {name: found[name]})
                except ValueError as error:
                    errors[name], found[name] = error, nothing[name]
            frame = table(found)
        return frame, {name: errors[name] for name in names if name in errors}

    def fetch(self, name: str, query: str, times: pd.Index, step: pd.Timedelta) -> list:
        with self._server(self.config.timeout) as server:
            return fetch_range(partial(self._ask_for_all, server), name, query, times, step)

    def is_scraped(self, frame: pd.DataFrame, times: pd.DatetimeIndex) -> np.ndarray:
        """False for the rows, at these ``times``, that a gap in the scrapes has spoiled."""
        is_empty = np.isnan(frame.to_numpy(float)).all(axis=1)
        try:
            scrapes = self.scrapes(times)
        except Unreachable:
            raise
        except (OSError, ValueError) as error:
            if is_empty.all():  # nothing tells dead services from a server that did not scrape
                raise
            warnings.warn(f"heartbeat fails, so empty rows are left out: {error}", stacklevel=2)
            return ~is_empty
        self.has_scraped |= bool(len(scrapes))
        if not (self.has_scraped and self.config.heartbeat):
            return np.ones(len(times), bool)
        seconds, step = times.as_unit("ms").asi8 / 1000, self.config.step.total_seconds()
        return ~outages.spoiled_rows(seconds, is_empty, scrapes, step, self._window)

    def calls(self, end: pd.Timestamp) -> pd.DataFrame | None:
        """The call graph: from its file, or the edges that were in use in the last day."""
        graph = self.config.graph
        if not isinstance(graph, GraphQuery):
            return graph
        span = min(self.config.history, _GRAPH_SPAN).total_seconds()
        resolution = max(span / _GRAPH_SAMPLES, self.config.step.total_seconds())
        query = f"max_over_time(({graph.query}\n)[{span:.0f}s:{resolution:.0f}s]) > 0"
        for label, separator, parts in [
            ("__caller", "/", graph.source),
            ("__callee", "/", graph.target),
            ("call", _ARROW, ["__caller", "__callee"]),
        ]:
            arguments = ", ".join(f'"{text}"' for text in [label, separator, *parts])
            query = f"label_join({query}, {arguments})"
        edges = self.at(end, "graph.query", f"sum by (call) ({query})")
        pairs = [clean(labels.get("call", "")).split(_ARROW) for labels, _ in edges]
        if edges and not any(len(pair) == 2 for pair in pairs):
            raise ValueError("No series of graph.query has both graph.source and graph.target.")
        return pd.DataFrame(sorted(p for p in pairs if len(p) == 2), columns=["source", "target"])

    def at(self, time: pd.Timestamp, name: str, query: str) -> list[tuple[dict[str, str], float]]:
        """Each series' labels and value at one instant."""
        series = self.fetch(name, query, pd.DatetimeIndex([time.floor("s")]), pd.Timedelta("1min"))
        return [(labels, samples[-1, 1]) for labels, samples in series]

    def scrapes(self, times: pd.DatetimeIndex) -> np.ndarray:
        """The epoch seconds of the server's scrapes, up to the last row."""
        if not self.config.heartbeat:
            return np.empty(0)
        step = pd.Timedelta(seconds=int(np.clip(self.config.step.total_seconds() / 2, 1, 30)))
        start = times[0].tz_convert("UTC") - pd.Timedelta(seconds=self._window + outages.LOOKBACK)
        instants = pd.date_range(start.ceil(step), times[-1].tz_convert("UTC"), freq=step)
        series = self.fetch("heartbeat", f"max(timestamp({self.config.heartbeat}))", instants, step)
        seconds = np.concatenate([[], *(samples[:, 1] for _, samples in series)])
        return np.unique(seconds[np.isfinite(seconds)])

    def _server(self, timeout: float) -> Server:
        given = self.config.credentials.for_request()
        return Server(self.config.url, given.get("auth"), given["headers"], timeout)

    def _ask_for_all(self, server: Server, **form: Any) -> Any:
        """A partial reply is an error, since its sums are too low and its gaps are no silence."""
        reply = server.ask(**form)
        if isinstance(reply, dict) and reply.get("status") == "success":
            # Thanos and Prometheus's remote read name a store that failed only in a warning.
            harmless = "PromQL warning", "PromQL info", *self.config.harmless_warnings
            said = reply.get("warnings") or []
            reasons = [clean(text) for text in said if not any(part in text for part in harmless)]
            if reasons or reply.get("isPartial"):
                reason = "".join(f": {text[:300]}" for text in reasons[:1])
                raise ConnectionError(f"The reply is partial{reason}.")
        return reply


def _table(span: Span, known: list[str], found: dict[str, Found]) -> pd.DataFrame:
    if any(each.series for each in found.values()):
        return exact_table(span, found, known)
    columns = pd.MultiIndex.from_tuples([], names=["service", "metric"])
    return pd.DataFrame(index=pd.DatetimeIndex([], tz="UTC"), columns=columns, dtype=float)
