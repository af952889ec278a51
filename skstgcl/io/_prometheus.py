"""Range queries to a Prometheus server."""

import warnings
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import pandas as pd
import requests

from skstgcl._panel.table import list_some
from skstgcl.io._names import clean
from skstgcl.io._options import Options, read_step
from skstgcl.io._replies import COLUMNS, long_table, read_reply
from skstgcl.io._wide import to_wide

_STEPS_PER_REQUEST = 10_000  # the server allows 11,000
MAX_STEPS = 5_000_000


def query_prometheus(
    url: str,
    queries: Mapping[str, str],
    *,
    start: Any,
    end: Any = None,
    step: Any = None,
    service: str | None = None,
    auth: Any = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60.0,
    **options: Any,
) -> pd.DataFrame:
    """Query a Prometheus server for the frame that the detector takes.

    Parameters
    ----------
    url : str
        The server's address, such as "http://localhost:9090", with any path prefix.
    queries : mapping of str to str
        The PromQL for each metric's name.
    start, end : str or timestamp
        The range, inclusive, in ``timezone`` or else UTC if they carry no zone. ``end`` defaults
        to now. Rows lie on whole steps, and a long range is split into several requests.
    step : str, timedelta or number of seconds, optional
        The time between rows: that of ``like``, or else a minute.
    service : str, optional
        The label that names the service: that of ``like``, or else "service".
    auth : tuple or requests.auth.AuthBase, optional
        Such as ``(user, password)``.
    headers : mapping, optional
        Such as ``{"Authorization": "Bearer ..."}``. Credentials appear in no message, and
        redirects are not followed, so they go to no other server.
    timeout : float, default=60
        Seconds that the server may take to connect, to evaluate, or between bytes of a reply.
    **options
        As for ``to_wide``, such as ``replica``, ``merge``, ``timezone`` or ``like``.

    Returns
    -------
    pandas.DataFrame
        Floats with (service, metric) columns, on a ``DatetimeIndex`` with a zone.

    Raises
    ------
    ValueError
        If the server refuses a query, with its reason, or no query finds a series.
    ConnectionError, TimeoutError
        If the server cannot be reached, denies access, or is too slow.

    Warns
    -----
    UserWarning
        For each warning of the server, and for a query that finds no series.
    """
    settled = Options.check(options.get("like"), step=step, timezone=options.get("timezone"))
    service = service or (settled.service or ["service"])[0]
    step = read_step(settled.step or 60)
    ranges = _ranges(start, end, step, settled)
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise ValueError("url must begin with http:// or https:// and name a host.")
    if address.username:
        auth = auth or (unquote(address.username), unquote(address.password or ""))
    server = address.netloc.rpartition("@")[2]
    path = address.path.rstrip("/").removesuffix("/api/v1/query_range") + "/api/v1/query_range"
    endpoint = address._replace(netloc=server, path=path).geturl()

    series, counters = [], set()
    with requests.Session() as session:
        session.headers.update(headers or {})
        # Without an auth of its own, requests lets ~/.netrc replace an Authorization header.
        session.auth = auth or ((lambda r: r) if "Authorization" in session.headers else None)
        for name, query in queries.items():
            found = []
            for first, last in ranges:
                form = {"query": query, "start": first, "end": last, "step": step.total_seconds()}
                reply = _post(session, endpoint, server, form, timeout)
                found += read_reply(reply, f"Prometheus, for {name!r}")
            if not found:
                warnings.warn(f"The query for {name!r} found no series.", stacklevel=2)
            for labels in (each["labels"] for each in found):
                if service not in labels:
                    raise ValueError(
                        f"A series of {name!r} has no label {service!r}, only "
                        f"[{list_some(list(labels))}]. Pass `service`, or keep that label in the "
                        f"query, as in sum by ({service}) (...)."
                    )
                if labels.get("__name__", "").endswith("_total"):
                    counters.add(name)
                labels["__name__"] = name
            series += found
    if settled.counters is None:
        options.setdefault("counters", sorted(counters))
    return to_wide(long_table(series), service=service, step=step, **(options | COLUMNS))


def _ranges(start: Any, end: Any, step: pd.Timedelta, options: Options) -> list[tuple[str, str]]:
    """Each request's first and last instant, on the grid that any other range would have."""
    if any(isinstance(time, int | float) for time in (start, end)):
        raise ValueError("start and end must be times, such as pd.Timestamp(seconds, unit='s').")
    times = [pd.Timestamp(start), pd.Timestamp.now("UTC") if end is None else pd.Timestamp(end)]
    phase = pd.Timedelta(options.earlier.get("phase", 0), "us")
    first, last = (
        (time if time.tz else time.tz_localize(options.timezone or "UTC")).tz_convert("UTC")
        for time in times
    )
    first = (first - phase).ceil(step) + phase
    n_steps = (last - first) // step + 1
    if not 0 < n_steps <= MAX_STEPS:
        raise ValueError(
            f"The range from {times[0]} to {times[1]} holds {max(n_steps, 0):,} steps, but must "
            f"hold 1 to {MAX_STEPS:,}. Check start, end and step."
        )
    return [
        (
            (first + begin * step).isoformat(),
            (first + (min(begin + _STEPS_PER_REQUEST, n_steps) - 1) * step).isoformat(),
        )
        for begin in range(0, n_steps, _STEPS_PER_REQUEST)
    ]


def _post(
    session: requests.Session, endpoint: str, server: str, form: dict[str, Any], timeout: float
) -> Any:
    # The messages of requests can quote a header or the address, so none is passed on.
    try:
        response = session.post(
            endpoint, form | {"timeout": timeout}, timeout=timeout, allow_redirects=False
        )
    except requests.Timeout:
        raise TimeoutError(f"{server} did not answer within timeout={timeout:g} s.") from None
    except (requests.exceptions.InvalidHeader, UnicodeError):
        raise ValueError("A header holds a line break or another forbidden character.") from None
    except requests.exceptions.SSLError:
        raise ConnectionError(
            f"TLS with {server} failed. For a private authority, set REQUESTS_CA_BUNDLE."
        ) from None
    except requests.RequestException as error:
        raise ConnectionError(f"Cannot reach {server} ({type(error).__name__}).") from None
    if response.status_code in (401, 403):
        advice = "Check auth or headers."
    elif response.is_redirect:
        advice = "Redirects are not followed; pass the final address as url."
    else:
        try:
            return response.json()
        except ValueError:
            advice = "That is no reply of Prometheus; check url."
    raise ConnectionError(
        f"{server} answered {response.status_code} {clean(response.reason)}. {advice}"
    )
