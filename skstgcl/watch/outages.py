"""Telling a time in which Prometheus did not scrape from one in which the services were silent.

Prometheus writes ``up`` at each scrape, also of a dead target. So a gap in ``up`` is its own.
"""

import re
from collections.abc import Iterable

import numpy as np

LOOKBACK = 1200.0
"""Seconds before a row whose scrapes show what a usual gap is. All times here are seconds."""

_STALENESS = 300.0  # for which Prometheus repeats the last sample
_LONGEST_WINDOW = 600.0
_MOST_OUTAGES = 3  # in the lookback; any more gaps of a size are usual
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def longest_window(queries: Iterable[str]) -> float:
    """For which a gap goes on distorting rates."""
    ranges = re.findall(r"\[\s*((?:\d+(?:ms|[smhdw]))+)\s*[\]:]", " ".join(queries))
    parts = (re.findall(r"(\d+)(ms|[smhdw])", text) for text in ranges)
    seconds = (sum(int(number) * _UNITS[unit] for number, unit in part) for part in parts)
    return min(max(seconds, default=0.0), _LONGEST_WINDOW)


def spoiled_rows(
    times: np.ndarray, is_empty: np.ndarray, scrapes: np.ndarray, step: float, window: float
) -> np.ndarray:
    """Mark the rows that a gap between the sorted ``scrapes`` empties or distorts."""
    gaps = np.sort(np.diff(scrapes))
    usual = gaps[-1 - _MOST_OUTAGES] if len(gaps) > _MOST_OUTAGES else 0.0
    longest = max(2.5 * usual, 1.5 * min(step, 60))
    first = times[0] - window - LOOKBACK
    is_spoiled = np.zeros(len(times), bool)
    for start, end in zip([first, *scrapes], [*scrapes, np.inf], strict=True):
        if min(end, times[-1]) - start > longest:
            # Data that is no leftover from before the gap came by another way, such as a backfill.
            is_leftover = times <= start + window + _STALENESS
            is_spoiled |= (times > start + usual) & (times < end) & (is_empty | is_leftover)
            is_spoiled |= (times >= end) & (times < end + window)
    return is_spoiled
