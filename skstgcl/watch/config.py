"""The configuration file, checked in full before anything runs."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend.files import read_columns
from skstgcl._settings import Settings, read_duration
from skstgcl._validation.kinds import kind_of
from skstgcl.io._names import clean
from skstgcl.watch.credentials import Credentials
from skstgcl.watch.keys import Keys, read_toml
from skstgcl.watch.presets import SPARSE, chosen_presets, preset_queries
from skstgcl.watch.routes import Route, read_routes

_SECOND, _MINUTE = pd.Timedelta(seconds=1), pd.Timedelta(minutes=1)
_LEAST_HISTORY_ROWS, _MOST_HISTORY_ROWS = 30, 1_000_000
_TOP = (
    "url listen state step history delay refit timeout service timezone replica merge counters "
    "heartbeat presets window queries graph auth headers model incidents routes "
    "refit_timeout may_be_empty harmless_warnings"
)
_MODEL = (
    "false_alarm_rate drift_horizon metric_kinds scale_to_zero device max_epochs random_state "
    "hidden_channels window_length n_heads learning_rate contamination"
)


@dataclass(frozen=True)
class GraphQuery:
    query: str
    source: list[str]
    target: list[str]


@dataclass(frozen=True)
class Config:
    """docs/watch.md describes each key."""

    url: str
    listen: tuple[str, int]
    state: Path
    step: pd.Timedelta
    history: pd.Timedelta
    delay: pd.Timedelta
    refit: pd.Timedelta | None
    timeout: float
    refit_timeout: float
    heartbeat: str | None
    queries: dict[str, str]
    presets: dict[str, str]  # the label of each one's services
    window: pd.Timedelta
    may_be_empty: list[str]  # the queries for which no series is usual
    harmless_warnings: list[str]
    routes: list[Route]
    reading: dict[str, Any]  # options of query_prometheus
    graph: GraphQuery | pd.DataFrame | None
    credentials: Credentials
    model: dict[str, Any]  # the detector's parameters
    incidents: dict[str, Any]  # the stream's

    @property
    def fingerprint(self) -> str:
        """Changes with anything that makes a fitted model out of date."""
        graph = (
            self.graph.to_numpy().tolist() if isinstance(self.graph, pd.DataFrame) else self.graph
        )
        parts = [self.step, self.history, self.queries, self.reading, self.model, self.incidents]
        text = json.dumps([*parts, graph], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()


def read_config(path: Path) -> Config:
    try:
        return _read(Keys(read_toml(path), _TOP.split(), ""), path.parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(top: Keys, folder: Path) -> Config:
    step = top.duration("step", _MINUTE, _SECOND)
    history = top.duration("history", "7D", _LEAST_HISTORY_ROWS * step)
    if not _LEAST_HISTORY_ROWS <= history // step <= _MOST_HISTORY_ROWS:
        limits = f"{_LEAST_HISTORY_ROWS} to {_MOST_HISTORY_ROWS:,}"
        raise top.error("history", f"holds {history // step:,} steps, but must hold {limits}.")
    reading = _reading(top)
    window = top.duration("window", max(step, 3 * _MINUTE), _SECOND)
    presets, model = chosen_presets(top), _model(top.section("model", _MODEL.split()))
    queries = preset_queries(presets, reading["service"], window)
    queries |= _own_queries(top.section("queries", None))
    if not queries:
        raise top.error("queries", "is missing. Give at least one query, or name presets.")
    for key in ("counters", "may_be_empty"):
        for name in top.names(key, []):
            if name not in queries:
                raise top.error(key, f"names {name!r}, which is not among the queries.")
    credentials = Credentials.read(top, folder)
    credentials.for_request()
    return Config(
        url=_url(top),
        listen=_listen(top),
        state=folder / top.get("state", str, "state"),
        step=step,
        history=history,
        delay=top.duration("delay", min(max(step, 2 * _SECOND), 30 * _SECOND), 0 * _SECOND),
        refit=None if top.table.get("refit") is False else top.duration("refit", "1D", step),
        timeout=top.duration("timeout", _MINUTE, _SECOND).total_seconds(),
        refit_timeout=top.duration("refit_timeout", "1h", _SECOND).total_seconds(),
        heartbeat=None if top.table.get("heartbeat") is False else top.get("heartbeat", str, "up"),
        queries=queries,
        presets=presets,
        window=window,
        may_be_empty=_may_be_empty(top, queries, model.get("metric_kinds", "auto")),
        harmless_warnings=top.names("harmless_warnings", []),
        routes=read_routes(top),
        reading=reading,
        graph=_graph(top.section("graph", ["query", "source", "target", "file"]), folder),
        credentials=credentials,
        model=model,
        incidents=_incidents(top.section("incidents", ["min_duration", "cooldown"])),
    )


def _own_queries(section: Keys) -> dict[str, str]:
    """A query's name must come back as the name of its metric."""
    seen: dict[str, str] = {}
    for name in section.table:
        if not name or name != clean(name):
            raise section.error(name, "must be named with no outer spaces or control characters.")
        if seen.setdefault(name.casefold(), name) != name:
            raise section.error(name, f"differs from {seen[name.casefold()]} only in case.")
    return section.texts()


def _may_be_empty(top: Keys, queries: dict[str, str], kinds: Any) -> list[str]:
    """An error counter has no series until the first error."""
    named, overrides = top.names("may_be_empty", []) + SPARSE, kinds if kinds != "auto" else {}
    return [name for name in queries if name in named or kind_of(name, overrides or {}) == "errors"]


def _url(top: Keys) -> str:
    url = top.get("url", str)
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return url
    except ValueError:
        pass
    raise top.error("url", 'must be written like "http://localhost:9090".')


def _listen(top: Keys) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d+)", top.get("listen", str, "127.0.0.1:9850"))
    if not match or int(match[3]) > 65535:
        raise top.error("listen", 'must be a host and a port, such as "127.0.0.1:9850".')
    return match[1] or match[2], int(match[3])


def _reading(top: Keys) -> dict[str, Any]:
    reading = {
        "service": top.labels("service", ["service"]),
        "replica": top.names("replica", None),
        "counters": top.names("counters", None),
        "merge": top.get("merge", str, None),
        "timezone": top.get("timezone", str, None),
    }
    if reading["merge"] not in (None, "mean", "sum", "max"):
        raise top.error("merge", 'must be "mean", "sum" or "max".')
    try:
        pd.Timestamp(0, tz=reading["timezone"])
    except KeyError, ValueError:
        raise top.error("timezone", 'is unknown. Use a name such as "Europe/Berlin".') from None
    return {name: value for name, value in reading.items() if value is not None}


def _graph(graph: Keys, folder: Path) -> GraphQuery | pd.DataFrame | None:
    if "file" not in graph.table:
        if not graph.table:
            return None
        return GraphQuery(graph.get("query", str), graph.labels("source"), graph.labels("target"))
    if len(graph.table) > 1:
        raise graph.error("file", "cannot go with a query. Keep one.")
    try:
        return read_columns(folder / graph.get("file", str), ["source", "target"])
    except (OSError, ValueError) as error:
        raise graph.error("file", f"cannot be read: {error}") from None


def _model(model: Keys) -> dict[str, Any]:
    parameters: dict[str, Any] = {"random_state": 0} | model.table
    if parameters.get("metric_kinds") == "none":  # TOML has no null
        parameters["metric_kinds"] = None
    try:
        Settings.check("adaptive", AdaptiveSTGraphDetector(**parameters).get_params())
    except ValueError as error:  # which begins with the parameter's name
        raise ValueError(f"model.{error}") from None
    return parameters


def _incidents(incidents: Keys) -> dict[str, Any]:
    for name, value in incidents.table.items():
        read_duration(f"incidents.{name}", value, least_rows=int(name == "min_duration"))
    return incidents.table
