"""Numbers, durations and names as a person would write them. The template escapes all of it."""

from typing import Any

import numpy as np
import pandas as pd

_DIGITS = 4
_LARGE = {"trillion": 1e12, "billion": 1e9, "million": 1e6}
_UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_WRITTEN_OUT = (1e-9, 1e18)


def number(value: float) -> str:
    if not np.isfinite(value):
        return ""
    if value and not _WRITTEN_OUT[0] <= abs(value) < _WRITTEN_OUT[1]:
        return f"{value:.{_DIGITS}g}"
    for word, size in _LARGE.items():
        if abs(value) >= size:
            return f"{number(value / size)} {word}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, _DIGITS, fractional=False, trim="-")


def duration(span: pd.Timedelta) -> str:
    """Its largest unit, and the next."""
    if span < pd.Timedelta(seconds=1):
        return f"{span / pd.Timedelta(milliseconds=1):.0f} ms"
    rest, parts = round(span.total_seconds()), list[str]()
    for unit, seconds in _UNITS.items():
        count, rest = divmod(rest, seconds)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


def time(moment: pd.Timestamp) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def name(label: Any) -> str:
    return " · ".join(map(str, label)) if isinstance(label, tuple) else str(label)


FILTERS = {function.__name__: function for function in (number, duration, time, name)}
