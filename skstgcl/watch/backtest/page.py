"""A backtest as one HTML page that runs no script and loads nothing."""

import warnings
from importlib import resources
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from skstgcl import __version__
from skstgcl.watch.backtest import wording
from skstgcl.watch.backtest.alerts import Alert
from skstgcl.watch.source import Source

_MOST_DRAWN = 100
_ROWS_BEFORE, _ROWS_AFTER = 60, 60
_MOST_TICKS = 8
_TICK_STEPS = ["1min", "10min", "1h", "3h", "6h", "12h", "1D", "2D", "7D", "28D", "364D"]


class _Sketch(NamedTuple):
    """A series around a page, in a box of 100 by 100."""

    path: str
    mark: float
    low: str
    high: str


def render(findings: wording.Findings, source: Source, title: str) -> str:
    start, end = findings.replay.start, findings.replay.end

    def place(time: pd.Timestamp | None) -> float:
        """As a percentage of the span."""
        return round(100 * float(np.clip(((time or end) - start) / (end - start), 0, 1)), 3)

    lanes: dict[str, list[Alert]] = {}
    for alert in findings.of("notice") + findings.of("page"):  # pages are drawn on top
        lanes.setdefault(alert.service, []).append(alert)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        title=title,
        version=__version__,
        findings=findings,
        place=place,
        lanes=sorted(lanes.items()),
        ticks=_ticks(start.tz_convert(findings.zone), end.tz_convert(findings.zone)),
        sketches={a.id: _sketch(a, source, end) for a in findings.of("page")[:_MOST_DRAWN]},
    )


def _ticks(start: pd.Timestamp, end: pd.Timestamp) -> list[tuple[pd.Timestamp, str]]:
    fitting = (step for step in _TICK_STEPS if (end - start) / pd.Timedelta(step) <= _MOST_TICKS)
    times = pd.date_range(start.normalize(), end, freq=next(fitting, _TICK_STEPS[-1]))
    return [(t, f"{t:%b %d}" if t == t.normalize() else f"{t:%H:%M}") for t in times if t >= start]


def _sketch(alert: Alert, source: Source, end: pd.Timestamp) -> _Sketch | None:
    step, row = source.config.step, source.newest(alert.time.tz_convert("UTC"))
    if alert.metric not in source.config.queries:
        return None
    times = pd.date_range(row - _ROWS_BEFORE * step, min(row + _ROWS_AFTER * step, end), freq=step)
    try:
        with warnings.catch_warnings(action="ignore"):  # the replay has given them
            found = source.found(times, only=alert.metric)
        values = found[alert.service, alert.metric].reindex(times).to_numpy()
    except OSError, ValueError, KeyError:
        return None
    if not (is_there := np.isfinite(values)).any():
        return None
    low, high = min(0, np.nanmin(values)), np.nanmax(values)
    xs = 100 * np.arange(len(times)) / (_ROWS_BEFORE + _ROWS_AFTER)
    ys = 97 - 94 * (values - low) / (high - low or 1)
    pens = np.where([False, *is_there[:-1]], "L", "M")
    path = "".join(f"{pens[n]}{xs[n]:.1f} {ys[n]:.0f}" for n in np.flatnonzero(is_there))
    return _Sketch(path, xs[_ROWS_BEFORE], wording.number(low), wording.number(high))
