"""Daily and weekly profiles, kept only as far as they predict a cycle that they have not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from skstgcl import _constants as constants
from skstgcl._baseline import statistics

DAY = 86_400
WEEK = 7 * DAY
_HOURS_PER_WEEK = 168
_SATURDAY = 2  # days after the epoch, which is a Thursday


@dataclass(frozen=True)
class Seasonality:
    """Arrays end in (metric, node). A profile has no bins if there is no such cycle."""

    centre: np.ndarray
    daily: np.ndarray
    weekly: np.ndarray
    peaks: np.ndarray  # the rise that comes back at each time of day, as a nightly job's does
    dips: np.ndarray

    @classmethod
    def learn(
        cls, logs: np.ndarray, seconds: np.ndarray, step: float, least_change: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """For (time, series) values, also return what the other cycles leave of each row.

        Leaving a row's own cycle out keeps training residuals as large as those of new data.
        """
        centre = statistics.median(logs)
        residual = logs - centre
        daily = weekly = peaks = dips = np.zeros((0, logs.shape[1]), np.float32)
        if can_learn(len(seconds), step, DAY):
            daily = _take_profile(residual, seconds, step, DAY, constants.BINS_PER_DAY)
            weekly = _take_weekends(residual, seconds, step)
            if can_learn(len(seconds), step, WEEK):
                weekly = weekly + _take_profile(residual, seconds, step, WEEK, _HOURS_PER_WEEK)
            shift = statistics.median(residual)
            centre, residual = centre + shift, residual - shift
            peaks, dips = (_recurring(s * residual, seconds, least_change) for s in (1, -1))
        return cls(centre, daily, weekly, peaks, dips), residual

    @cached_property
    def needs_clock(self) -> bool:
        return any(map(len, (self.daily, self.weekly, self.peaks, self.dips)))

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """(time, metric, node)."""
        values = np.broadcast_to(self.centre, (len(seconds), *self.centre.shape))
        for profile, period in ((self.daily, DAY), (self.weekly, WEEK)):
            if len(profile):
                values = values + profile_at(profile, seconds, period)
        return values

    def recurring_at(self, seconds: np.ndarray) -> list[np.ndarray | float]:
        """The peaks and the dips."""
        bins = _bin_of(seconds, DAY, constants.BINS_PER_DAY)
        return [usual[bins] if len(usual) else 0.0 for usual in (self.peaks, self.dips)]


def can_learn(n_rows: int, step: float, period: int) -> bool:
    return n_rows * step >= constants.LEAST_CYCLES * period and step <= period / 4


def profile_at(profile: np.ndarray, seconds: np.ndarray, period: int) -> np.ndarray:
    """Interpolate a (bin, ...) profile at each time."""
    before, after, share = _between_bins(seconds, period, len(profile))
    start, values = profile.take(before, 0), profile.take(after, 0)
    values -= start
    values *= share.reshape(-1, *[1] * (profile.ndim - 1))
    values += start
    return values


def _take_profile(
    residual: np.ndarray, seconds: np.ndarray, step: float, period: int, n_bins: int
) -> np.ndarray:
    """Return the (bin, series) profile, and subtract from each row what other cycles predict."""
    cycle = _cycle_of(seconds, period)
    means = _bin_means(residual, cycle, _bin_of(seconds, period, n_bins), n_bins)
    # A flat cycle casts the deciding vote where one of only two holds an incident.
    votes = np.sort(np.concatenate([means, np.zeros_like(means[:1])]), axis=0)
    last = (~np.isnan(votes)).sum(axis=0, keepdims=True) - 1
    low, high = (np.take_along_axis(votes, rank, 0)[0] for rank in (last // 2, (last + 1) // 2))
    median = np.where(np.abs(low) > np.abs(high), low, high)
    pooled = np.abs(means - median).reshape(-1, residual.shape[1])
    reach = constants.OUTLYING_BIN * statistics.median(np.where(pooled > 0, pooled, np.nan))
    means = np.clip(means, median - reach, median + reach)

    def smooth(bins: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(bins, max(1.0, step * n_bins / period / 2), axis=1, mode="wrap")

    totals, counts = smooth(np.nan_to_num(means)), smooth(1.0 - np.isnan(means))
    total, count = totals.sum(axis=0), counts.sum(axis=0)
    others = ((total - totals) / np.maximum(count - counts, 1e-3)).astype(np.float32)

    explained = statistics.mean((means * others).reshape(pooled.shape))
    energy = statistics.mean(np.where(np.isnan(means), np.nan, others**2).reshape(pooled.shape))
    reliability = np.clip(explained / np.maximum(energy, 1e-12), 0, 1).astype(np.float32)
    reliability[reliability < constants.LEAST_RELIABILITY] = 0
    before, after, share = _between_bins(seconds, period, n_bins)
    start = others[cycle, before]
    residual -= reliability * (start + share[:, None] * (others[cycle, after] - start))
    return (reliability * total / np.maximum(count, 1e-3)).astype(np.float32)


def _take_weekends(residual: np.ndarray, seconds: np.ndarray, step: float) -> np.ndarray:
    """Saturday and Sunday vouch for each other, so one weekend is enough. Return a week."""
    week = np.zeros((7, 24, residual.shape[1]), np.float32)
    is_weekend = (seconds // DAY - _SATURDAY) % 7 < 2
    if can_learn(is_weekend.sum(), step, DAY) and can_learn((~is_weekend).sum(), step, DAY):
        on_weekdays = statistics.median(residual[~is_weekend])
        residual -= on_weekdays
        weekends = residual[is_weekend]
        week[_SATURDAY : _SATURDAY + 2] = _take_profile(
            weekends, seconds[is_weekend], step, DAY, 24
        )
        residual[is_weekend] = weekends
        week += on_weekdays
    return week.reshape(_HOURS_PER_WEEK, -1)


def _recurring(rise: np.ndarray, seconds: np.ndarray, least_change: np.ndarray) -> np.ndarray:
    """(bin, series): the height that most days reach in or beside a bin, where it stands out."""
    n_bins, day = constants.BINS_PER_DAY, _cycle_of(seconds, DAY)
    place = day * n_bins + _bin_of(seconds, DAY, n_bins)
    (starts,) = np.nonzero(np.diff(place, prepend=-1))
    highest = np.full(((day.max() + 1) * n_bins, rise.shape[1]), -np.inf, np.float32)
    highest[place[starts]] = np.maximum.reduceat(np.fmax(rise, -np.inf), starts)
    highest = maximum_filter1d(highest.reshape(-1, n_bins, rise.shape[1]), 3, axis=1, mode="wrap")
    highest[np.isinf(highest)] = np.nan
    n_days = (~np.isnan(highest)).sum(axis=0, keepdims=True)
    # All of three days, or the five weekdays of seven.
    usual = np.nan_to_num(np.take_along_axis(np.sort(highest, 0), (n_days - 1).clip(0) // 3, 0)[0])
    stands_out = usual > 2 * statistics.median(usual).clip(0) + least_change / 2
    return constants.MARGIN * usual * (stands_out & (n_days[0] > 1))


def _cycle_of(seconds: np.ndarray, period: int) -> np.ndarray:
    return np.unique((seconds - seconds.min()) // period, return_inverse=True)[1]


def _bin_of(seconds: np.ndarray, period: int, n_bins: int) -> np.ndarray:
    return (seconds % period * n_bins // period).astype(int)


def _bin_means(values: np.ndarray, cycle: np.ndarray, bins: np.ndarray, n_bins: int) -> np.ndarray:
    """(time, series) -> (cycle, bin, series), NaN where empty."""
    n_rows, n_cycles = len(values), cycle.max() + 1
    membership = sparse.csr_array(
        (np.ones(n_rows), (cycle * n_bins + bins, np.arange(n_rows))), (n_cycles * n_bins, n_rows)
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
