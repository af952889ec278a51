"""The daily maxima of a history's residuals, for each duration."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, max_by, to_host
from skstgcl._baseline import statistics
from skstgcl._scoring import durations
from skstgcl._scoring.bars import Peaks
from skstgcl._scoring.threshold import allowance
from skstgcl._validation.clock import Clock
from skstgcl._validation.kinds import column

_LEAST_HABIT_DAYS = 3


def incidents_in(excess: Array, limit: np.ndarray, clock: Clock) -> Array:
    """The stretches of a series that are off for longer than a deploy or a restart takes."""
    width = max(clock.rows_in_minutes(constants.LONG_MINUTES) // 2 * 2 - 1, constants.INCIDENT_ROWS)
    return statistics.lasting(excess > beside(excess, limit), width)


def learn_peaks(
    residual: Array,
    is_incident: Array,
    scale: np.ndarray,
    kinds: np.ndarray,
    days_seen: np.ndarray,
    n_days: int,
    longest: int,
) -> Peaks:
    """``days_seen`` is how much data each series has, which is less for a new service."""
    whole, clean = (
        _daily(values, n_days, longest) for values in (residual, residual * ~is_incident)
    )
    habit = whole[:, -min(max(n_days // 3, _LEAST_HABIT_DAYS), n_days)]
    # An outage is no habit, however often it comes: a caller suffers from many different faults.
    habit = habit * (~column("is_outage", kinds) & (n_days >= _LEAST_HABIT_DAYS))
    # Twice a week; but a series with few days behind it has no day to spare.
    rank = np.where(days_seen.round() < _LEAST_HABIT_DAYS, 1, (2 * days_seen / 7).round().clip(2))
    weekly = np.take_along_axis(clean, -rank.astype(int).clip(1, clean.shape[1])[None, None], 1)[
        :, 0
    ]
    margin = allowance(days_seen).astype(np.float32)
    return Peaks(clean[:, -1], margin * weekly, habit, margin * scale)


def _daily(values: Array, n_days: int, longest: int) -> np.ndarray:
    """(duration, day, metric, node), in rising order. A single day counts as two halves."""
    n_rows, n_parts = len(values), max(n_days, 2)
    rows = durations.with_past(values.reshape(n_rows, -1), None, longest)
    day = np.arange(n_rows) * n_parts // n_rows
    highest = [to_host(max_by(day, n_parts, size)) for size in durations.held(rows, longest)]
    return np.sort(highest, axis=1).reshape(-1, n_parts, *values.shape[1:])
