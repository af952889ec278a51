"""Daily and weekly profiles, kept only as far as they predict a cycle that they have not seen."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from skstgcl._panel import statistics


class Cycle(NamedTuple):
    period: int  # seconds
    n_bins: int
    least_reliability: float


DAY = 86_400
DAILY = Cycle(DAY, 96, 0.4)
WEEKLY = Cycle(7 * DAY, 168, 0.4)
DAILY_NOISE = Cycle(DAY, 24, 0.0)

_LEAST_CYCLES = 1.9
_OUTLYING = 2.0


def profile_at(profile: np.ndarray, seconds: np.ndarray, period: int) -> np.ndarray:
    """Interpolate a (bin, metric, node) profile at each time."""
    before, after, share = _between_bins(seconds, period, len(profile))
    start, values = profile.take(before, 0), profile.take(after, 0)
    values -= start
    values *= share[:, None, None]
    values += start
    return values


def can_learn(seconds: np.ndarray, step: float, cycle: Cycle) -> bool:
    return len(seconds) * step >= _LEAST_CYCLES * cycle.period and step <= cycle.period / 4


def learn_profile(
    values: np.ndarray, seconds: np.ndarray, step: float, cycle: Cycle
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (bin, series) profile, and what the other cycles predict for each row.

    Leaving a row's own cycle out keeps training residuals as large as those of new data.
    """
    period, n_bins, least_reliability = cycle
    turn = np.unique((seconds - seconds.min()) // period, return_inverse=True)[1]
    means = _bin_means(values, turn, (seconds % period * n_bins // period).astype(int), n_bins)
    (median,) = statistics.quantiles(means, 0.5)
    (distance,) = statistics.quantiles(np.abs(means - median).reshape(-1, values.shape[1]), 0.75)
    means = np.clip(means, median - _OUTLYING * distance, median + _OUTLYING * distance)

    def smooth(bins: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(bins, max(1.0, step * n_bins / period / 2), axis=1, mode="wrap")

    totals, counts = smooth(np.nan_to_num(means)), smooth(1.0 - np.isnan(means))
    total, count = totals.sum(axis=0), counts.sum(axis=0)
    others = (total - totals) / np.maximum(count - counts, 1e-3)
    before, after, share = _between_bins(seconds, period, n_bins)
    predicted = others[turn, before]
    predicted += share[:, None] * (others[turn, after] - predicted)

    reliability = statistics.slope(np.clip(values, -5, 5), predicted)
    reliability[reliability < least_reliability] = 0
    return reliability * total / np.maximum(count, 1e-3), reliability * predicted


def _bin_means(values: np.ndarray, turn: np.ndarray, bins: np.ndarray, n_bins: int) -> np.ndarray:
    """(time, series) -> (cycle, bin, series), NaN where empty."""
    n_rows, n_cycles = len(values), turn.max() + 1
    membership = sparse.csr_array(
        (np.ones(n_rows), (turn * n_bins + bins, np.arange(n_rows))), (n_cycles * n_bins, n_rows)
    )
    count = membership @ (1.0 - np.isnan(values))
    means = (membership @ np.nan_to_num(values)) / np.where(count > 0, count, np.nan)
    return means.reshape(n_cycles, n_bins, -1)


def _between_bins(
    seconds: np.ndarray, period: int, n_bins: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    before, share = np.divmod(seconds * (n_bins / period) - 0.5, 1)
    before = before.astype(int)
    return before % n_bins, (before + 1) % n_bins, share.astype(np.float32)
