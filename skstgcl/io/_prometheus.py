"""Range queries to a Prometheus server."""

import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._counters import COUNTER_NAME
from skstgcl.io._long import COLUMNS
from skstgcl.io._options import Options
from skstgcl.io._replies import SCRAPED, long_table, read_reply
from skstgcl.io._server import Server
from skstgcl.io._wide import to_wide

MAX_STEPS = 5_000_000
_STEPS_PER_REQUEST = 10_000  # the server allows 11,000
_LEAD_IN = pd.Timedelta("10min")  # holds two scrapes, however slow
_SELECTOR = re.compile(r"[\w:\s]*(\{.*\})?\s*", re.DOTALL)
# As Prometheus and compatible servers say that a range holds too much.
_TOO_MUCH = re.compile(
    r"many (samples|points)|samples limit|maximum (resol|number)|max[SP]\w+Per|reply is larger"
    r"|time range exceeds the limit|chunks (size )?limit|estimated (number|amount) of"
)

Fetch = Callable[[str, str, pd.Index, pd.Timedelta], list]
"""From a query's name, text, times and step to the labels and samples of each series."""


class Found(NamedTuple):
    stored_name: str  # on the server
    series: list


def query_prometheus(
    url: str,
    queries: Mapping[str, str],
    *,
    start: Any,
    end: Any = None,
    step: Any = None,
    service: str | list[str] | None = None,
    auth: Any = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60.0,
    **options: Any,
) -> pd.DataFrame:
    """Query a Prometheus server for the frame that the detector takes.

    ``queries`` gives the PromQL for each metric's name, and ``service`` the label that names the
    service. ``start`` and ``end`` are inclusive, and in ``timezone`` or else UTC if they carry no
    zone. Unless ``like`` has others, the step is a minute and the label is "service". The other
    options are those of ``to_wide``. ``auth`` and ``headers`` are as in ``requests``. ``timeout``
    is the most seconds for each request, with its retries.

    A query that the server refuses is a ``ValueError``. A server that cannot be reached, denies
    access or stays too busy is a ``ConnectionError``, and a slow one a ``TimeoutError``.
    """
    span, found = Span(start, end, step, service, options), {}
    with Server(url, auth, headers or {}, timeout) as server:
        for name, query in queries.items():
            found[name] = span.find(partial(fetch_range, server.ask), name, query)
            if not found[name].series:
                warnings.warn(f"The query for {name!r} found no series.", stacklevel=2)
    return span.table(found)


class Span:
    """The rows that are asked for. Each query is fetched alone, and then all become one frame."""

    def __init__(self, start: Any, end: Any, step: Any, service: Any, options: dict) -> None:
        shared = {name: options.get(name) for name in ("like", "counters", "timezone")}
        self._options, self._settled = options, Options(**shared, service=service, step=step)
        self.service = self._settled.service or ["service"]
        self._step = step = pd.Timedelta(self._settled.step or 60, "s").round("us")
        self._times = _times(start, end, step, self._settled)
        n_before = -(-_LEAD_IN // step)
        self._lead_in = pd.date_range(end=self._times[0] - step, periods=n_before, freq=step)

    def find(self, fetch: Fetch, name: str, query: str) -> Found:
        found, service = fetch(name, query, self._times, self._step), self.service
        if odd := [list(labels) for labels, _ in found if not labels.keys() & service]:
            raise ValueError(
                f"A series of {name!r} has no label {list_some(service)}, only {odd[0]}. Pass "
                f"`service`, or keep the label, as in sum by ({', '.join(service)}) (...)."
            )
        stored = found[0][0].get("__name__", "") if found else ""
        is_listed = any(f"{each}/".startswith(f"{name}/") for each in self._settled.counters or ())
        if found and (is_listed or COUNTER_NAME.search(stored)):
            # A rate needs the sample before the range, and the time of each scrape.
            if _SELECTOR.fullmatch(query):
                query += f' or label_replace(timestamp({query}), "{SCRAPED}", "1", "", "")'
            found = fetch(name, query, self._lead_in.append(self._times), self._step)
        return Found(stored, [(labels | {"__name__": name}, samples) for labels, samples in found])

    def table(self, found: Mapping[str, Found]) -> pd.DataFrame:
        table = long_table([series for each in found.values() for series in each.series])
        table.attrs["stored_names"] = {name: each.stored_name for name, each in found.items()}
        wide = to_wide(table, service=self.service, step=self._step, **self._options | COLUMNS)
        return wide.iloc[self._lead_in.isin(table[COLUMNS["time"]]).sum() :]


def _times(start: Any, end: Any, step: pd.Timedelta, options: Options) -> pd.DatetimeIndex:
    """The range's instants, on the grid that any other range would have."""
    if any(isinstance(time, int | float) for time in (start, end)):
        raise ValueError("start and end must be times, such as pd.Timestamp(seconds, unit='s').")
    span = [pd.Timestamp(start), pd.Timestamp.now("UTC") if end is None else pd.Timestamp(end)]
    first, last = (t if t.tz else t.tz_localize(options.timezone or "UTC") for t in span)
    phase = pd.Timedelta(options.earlier.get("phase", 0), "us")
    first = (first.tz_convert("UTC") - phase).ceil(step) + phase
    n_steps = (last - first) // step + 1
    if not 0 < n_steps <= MAX_STEPS:
        raise ValueError(
            f"The range from {span[0]} to {span[1]} holds {max(n_steps, 0):,} steps, but must "
            f"hold 1 to {MAX_STEPS:,}. Check start, end and step."
        )
    return pd.date_range(first, periods=n_steps, freq=step)


def fetch_range(ask: Callable, name: str, query: str, times: pd.Index, step: pd.Timedelta) -> list:
    """In as many requests as the server's limits need. ``ask`` is that of a ``Server``."""
    series, size = [], _STEPS_PER_REQUEST
    while len(piece := times[:size]):
        first, last = piece[0].isoformat(), piece[-1].isoformat()
        try:
            reply = ask(query=query, start=first, end=last, step=step.total_seconds())
            series += read_reply(reply, f"Prometheus, for {name!r}")
            times = times[size:]
        except (ValueError, ConnectionError) as error:
            if len(piece) == 1 or not _TOO_MUCH.search(str(error)):
                raise
            size = len(piece) // 2
    return series
