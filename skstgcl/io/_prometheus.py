"""Range queries to a Prometheus server."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._counters import COUNTER_NAME
from skstgcl.io._options import Options
from skstgcl.io._replies import COLUMNS, SCRAPED, long_table, read_reply
from skstgcl.io._server import Server
from skstgcl.io._wide import to_wide

MAX_STEPS = 5_000_000
_STEPS_PER_REQUEST = 10_000  # the server allows 11,000
_LEAD_IN = pd.Timedelta("10min")  # holds two scrapes, however slow
_SELECTOR = re.compile(r"[\w:\s]*(\{.*\})?\s*", re.DOTALL)
# As Prometheus and compatible servers say that a range holds too much.
_TOO_MUCH = re.compile(r"many (samples|points)|samples limit|maximum (resol|number)|max[SP]\w+Per")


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
    options are those of ``to_wide``. ``auth``, ``headers`` and ``timeout`` are as in ``requests``.

    A query that the server refuses is a ``ValueError``. A server that cannot be reached, denies
    access or stays too busy is a ``ConnectionError``, and a silent one a ``TimeoutError``.
    """
    shared = {name: options.get(name) for name in ("like", "counters", "timezone")}
    settled = Options(**shared, service=service, step=step)
    service = settled.service or ["service"]
    step = pd.Timedelta(settled.step or 60, "s").round("us")
    times = _times(start, end, step, settled)
    lead_in = pd.date_range(end=times[0] - step, periods=-(-_LEAD_IN // step), freq=step)
    series, stored = [], {}
    with Server(url, auth, headers or {}, timeout) as server:
        for name, query in queries.items():
            if not (found := _fetch(server, name, query, times, step)):
                warnings.warn(f"The query for {name!r} found no series.", stacklevel=2)
            if odd := [list(labels) for labels, _ in found if not labels.keys() & service]:
                raise ValueError(
                    f"A series of {name!r} has no label {list_some(service)}, only {odd[0]}. Pass "
                    f"`service`, or keep the label, as in sum by ({', '.join(service)}) (...)."
                )
            stored[name] = found[0][0].get("__name__", "") if found else ""
            is_listed = any(f"{each}/".startswith(f"{name}/") for each in settled.counters or ())
            if found and (is_listed or COUNTER_NAME.search(stored[name])):
                # A rate needs the sample before the range, and the time of each scrape.
                if _SELECTOR.fullmatch(query):
                    query += f' or label_replace(timestamp({query}), "{SCRAPED}", "1", "", "")'
                found = _fetch(server, name, query, lead_in.append(times), step)
            series += [(labels | {"__name__": name}, samples) for labels, samples in found]
    table = long_table(series)
    table.attrs["stored_names"] = stored
    wide = to_wide(table, service=service, step=step, **options | COLUMNS)
    return wide.iloc[lead_in.isin(table[COLUMNS["time"]]).sum() :]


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


def _fetch(server: Server, name: str, query: str, times: pd.Index, step: pd.Timedelta) -> list:
    series, size = [], _STEPS_PER_REQUEST
    while len(piece := times[:size]):
        first, last = piece[0].isoformat(), piece[-1].isoformat()
        try:
            reply = server.ask(query=query, start=first, end=last, step=step.total_seconds())
            series += read_reply(reply, f"Prometheus, for {name!r}")
            times = times[size:]
        except (ValueError, ConnectionError) as error:
            if len(piece) == 1 or not _TOO_MUCH.search(str(error)):
                raise
            size = len(piece) // 2
    return series
