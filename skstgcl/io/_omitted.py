"""The zeros of counts, which CloudWatch leaves out, and whose absence would read as silence."""

import re

import numpy as np

from skstgcl.io._limits import check_cells
from skstgcl.io._times import distinct

_WORDS = re.compile(r"[1-5]xx|p\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EVENTS = re.compile(
    r"count|[1-5]xx|errors?|faults?|failures?|failed|requests|invocations|throttles|throttled"
    r"|timeouts|hits|misses|messages|notifications|processed|consumed"
)
# Levels and ratios are unknown, and not zero, where they are absent.
_LEVELS = re.compile(
    r"rate|ratio|percent|pct|utilization|latency|time|duration|age|size|approximate|status"
    r"|pending|running|desired|healthy|unhealthy|(host|task|pod|node|instance|thread)s?"
    r"|service|replica|container|cpu|memory|queue"
)
_OTHER_STATISTIC = re.compile(r"(?i)average|avg|min(imum)?|max(imum)?|iqm|(p|tm|wm)\d[\d.]*")
_FIVE_MINUTES, _DAY = 300_000, 86_400_000  # in ms, as all times here


def is_count(label: str, query: str = "", unit: str = "") -> bool:
    """From the metric and the statistic that end the label, or else from the query's Id."""
    *others, last = label.split() or [""]
    if last == "SampleCount":
        return True
    if any(map(_OTHER_STATISTIC.fullmatch, [last, *query.split("_")])):
        return False
    names = [others[-1] if last == "Sum" and others else last, query]
    for name in names if others or last[:1].isupper() else names[::-1]:  # it may be a service
        words = [word.lower() for word in _WORDS.findall(name.replace("XX", "xx"))]
        if any(map(_LEVELS.fullmatch, words)) and not {"error", "errors"} & {*words[-1:]}:
            return False
        if unit == "Count" or any(map(_EVENTS.fullmatch, words)):
            return True
    return False


def with_zeros(
    series: list[np.ndarray], are_counts: list[bool], are_whole: list[bool], step: float | None
) -> list[np.ndarray]:
    """Each series has rows of time and value. One that is not whole is filled only within."""
    if not any(are_counts) or not any(map(len, series)):
        return series
    stamps = distinct(np.concatenate(series)[:, 0].astype(np.int64))
    # A reply does not state its period, but all its times lie whole periods apart.
    period = int(np.gcd.reduce(np.append(np.diff(stamps), round((step or 0) * 1000)))) or 1
    # A day with no sample at all is a hole between two exports.
    starts = np.flatnonzero(np.diff(stamps) > max(_DAY, 20 * period)) + 1
    runs = [(run[0], run[-1]) for run in np.split(stamps, starts)]
    n_rows = sum((last - first) // period + 1 for first, last in runs)
    check_cells(int(n_rows), sum(are_counts), sum(map(len, series)))
    rows = np.concatenate([np.arange(first, last + 1, period) for first, last in runs])
    return [
        _filled(samples, rows, is_whole) if is_counted else samples
        for samples, is_counted, is_whole in zip(series, are_counts, are_whole, strict=True)
    ]


def _filled(samples: np.ndarray, rows: np.ndarray, is_whole: bool) -> np.ndarray:
    own = np.unique(samples[:, 0].astype(np.int64))
    if not is_whole:
        rows = rows[(own[0] < rows) & (rows < own[-1])] if len(own) else rows[:0]
    # Queries may differ in period. A few samples show theirs only if none is absent.
    if len(own) > 2 and len(rows):
        period = np.gcd.reduce(np.diff(own))
        due = rows[(rows - own[0]) % period == 0]
        is_full = period % _FIVE_MINUTES == 0 and own[0] <= rows[0] and len(due) <= len(own)
        rows = due if len(own) >= 8 or is_full else rows
    absent = rows[~np.isin(rows, own)]
    return np.concatenate([samples, np.column_stack([absent, np.zeros(len(absent))])])
