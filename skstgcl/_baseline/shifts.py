"""A shift that lies in the history and has become normal, as after a deploy."""

import numpy as np

from skstgcl._arrays import Array, beside, to_host
from skstgcl._baseline import statistics
from skstgcl._baseline.seasonality import DAY, is_weekend

_ROWS_FOR_A_MEDIAN = 48


def undo_shift(logs: Array, seconds: np.ndarray, least_change: np.ndarray, least_days: int) -> None:
    """Move the days before each (time, series) shift to the level of those after it.

    Or the profiles would take the shift for a weekend. The days on each side must differ less
    from each other than from the other side, and must include a weekday.
    """
    days_ago = ((seconds[-1] - seconds) // DAY).astype(int)
    ages = np.unique(days_ago)
    if len(ages) <= least_days:
        return
    days = [
        statistics.evenly_spaced(np.flatnonzero(days_ago == n), _ROWS_FOR_A_MEDIAN) for n in ages
    ]
    samples = [logs[beside(logs, rows)] for rows in days]
    medians = np.array([to_host(statistics.median(sample)) for sample in samples])
    medians[~np.array([statistics.has_data(sample, axis=0) for sample in samples])] = np.nan
    is_weekday = np.array([2 * is_weekend(seconds[rows]).sum() < len(rows) for rows in days])
    for n in range(least_days, len(ages)):
        if is_weekday[:n].any() and is_weekday[n:].any():
            after, before = medians[:n], medians[n:]
            gap = np.maximum(after.min(0) - before.max(0), before.min(0) - after.max(0))
            unrest = np.maximum(np.ptp(after, axis=0), np.ptp(before, axis=0))
            (series,) = np.nonzero(gap > np.maximum(2 * unrest, least_change))
            for number in series:
                shift = np.median(after[:, number]) - np.median(before[:, number])
                old, new = np.median(before[:, number]), np.median(after[:, number])
                _move_earlier_rows(
                    logs[:, number], np.isin(days_ago, ages[n - 1 : n + 1]), old, new
                )
                medians[n:, number] += shift


def _move_earlier_rows(logs: Array, may_shift: np.ndarray, old: float, new: float) -> None:
    """The shift is at the row that best parts those near the old level from those near the new."""
    (rows,) = np.nonzero(may_shift)
    values = to_host(logs[rows[0] : rows[-1] + 1])
    nearer_old = np.nan_to_num(np.sign(abs(values - new) - abs(values - old)))
    logs[: rows[0] + 1 + int(nearer_old.cumsum().argmax())] += float(new - old)
