"""Jobs that raise a series at a regular period, whatever that period is."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, namespace, to_host

_LEAST_RUNS = 3
_PUNCTUAL_SHARE = 0.75
_JITTER = 0.02  # of the period


def learn_jobs(rise: Array, seconds: np.ndarray, step: float, limit: np.ndarray) -> np.ndarray:
    """(field, series): each job's period, phase and length in seconds, and its height; 0 if none.

    A run of the job is a stretch in which the (time, series) ``rise`` lies over ``limit``.
    """
    jobs, is_high = np.zeros((4, rise.shape[1])), rise > beside(rise, limit)
    series, rows = to_host(namespace(rise).nonzero(is_high.T))
    heights = to_host(rise[beside(rise, rows), beside(rise, series)])
    is_first = (np.diff(series, prepend=-1) != 0) | (
        np.diff(rows, prepend=0) > constants.INCIDENT_ROWS
    )
    (firsts,) = np.nonzero(is_first)
    if not len(firsts):
        return jobs
    lasts, peaks = np.append(firsts[1:], len(rows)) - 1, np.maximum.reduceat(heights, firsts)
    is_run = lasts > firsts  # a spike of one row is no job
    owners, peaks = series[firsts[is_run]], peaks[is_run]
    starts, stops = seconds[rows[firsts[is_run]]], seconds[rows[lasts[is_run]]] + step
    numbers, places, counts = np.unique(owners, return_index=True, return_counts=True)
    for number, place, count in zip(numbers, places, counts, strict=True):
        if count >= _LEAST_RUNS:
            runs = slice(place, place + count)
            jobs[:, number] = _job(starts[runs], stops[runs], peaks[runs], np.ptp(seconds), step)
    return jobs


def job_rise(jobs: Array, seconds: np.ndarray) -> Array:
    """(time, ...): the height of each job that is due."""
    period, phase, length, height = jobs
    since = beside(jobs, seconds.reshape(-1, *[1] * height.ndim)) - phase
    return height * (since % period.clip(1) < length)


def _job(
    starts: np.ndarray, stops: np.ndarray, peaks: np.ndarray, span: float, step: float
) -> tuple[float, ...]:
    """Most runs must be on time, and most of the times must have a run."""
    period = max(np.median(np.diff(starts)), step)
    cycles = np.append(0, np.round(np.diff(starts) / period).cumsum())
    period = max(round((starts[-1] - starts[0]) / max(cycles[-1], 1) / 60), 1) * 60
    late = starts - cycles * period
    slack = max(2 * step, min(_JITTER * period, 60 * constants.LONG_MINUTES / 2))
    is_due = abs(late - np.median(late)) <= slack
    if is_due.sum() < max(_LEAST_RUNS, _PUNCTUAL_SHARE * max(len(starts), span // period)):
        return 0, 0, 0, 0
    first, last = late[is_due].min() - slack, (stops - cycles * period)[is_due].max() + slack
    if 2 * (last - first) > period:
        return 0, 0, 0, 0
    return period, first % period, last - first, constants.MARGIN * np.median(peaks[is_due])
