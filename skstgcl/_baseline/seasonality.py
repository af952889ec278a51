"""Daily and weekly profiles, kept only as far as they predict a cycle that they have not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, SparseMap, beside, circular_blur, max_by, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._baseline.jobs import job_rise, learn_jobs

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
    jobs: np.ndarray  # as from ``learn_jobs``

    @classmethod
    def learn(
        cls, logs: Array, seconds: np.ndarray, step: float, least_change: Array
    ) -> tuple[Self, Array]:
        """For (time, series) values, also return what the other cycles leave of each row.

        Leaving a row's own cycle out keeps training residuals as large as those of new data.
        """
        centre = statistics.median(logs)
        residual = logs - centre
        daily = weekly = peaks = dips = namespace(logs).zeros_like(logs[:0])
        if can_learn(len(seconds), step, DAY):
            daily = _take_profile(residual, seconds, step, DAY, constants.BINS_PER_DAY)
            weekly = _take_weekends(residual, seconds, step)
            if can_learn(len(seconds), step, WEEK):
                weekly = weekly + _take_profile(residual, seconds, step, WEEK, _HOURS_PER_WEEK)
            shift = statistics.median(residual)
            centre, residual = centre + shift, residual - shift
            peaks, dips = (_recurring(s * residual, seconds, least_change) for s in (1, -1))
        jobs = namespace(logs).zeros_like(logs[:0])
        if len(seconds):
            rise = (
                residual - peaks[beside(logs, _bin_of(seconds, DAY, len(peaks)))]
                if len(peaks)
                else residual
            )
            limit = np.maximum(
                constants.SUDDEN * statistics.robust_scale(residual), to_host(least_change)
            )
            jobs = beside(logs, learn_jobs(rise, seconds, step, limit))
        return cls(centre, daily, weekly, peaks, dips, jobs), residual

    @cached_property
    def needs_clock(self) -> bool:
        return any(map(len, (self.daily, self.weekly, self.peaks, self.dips, self.jobs)))

    @cached_property
    def _job_cells(self) -> tuple[np.ndarray, ...]:
        return self.jobs.any(axis=0).nonzero()

    @cached_property
    def _jobs_in_use(self) -> np.ndarray:
        return self.jobs[:, self.jobs.any(axis=0)]

    def at(self, seconds: np.ndarray) -> Array:
        """(time, metric, node)."""
        values = namespace(self.centre).repeat(self.centre[None], len(seconds), axis=0)
        for profile, period in ((self.daily, DAY), (self.weekly, WEEK)):
            if len(profile):
                values += profile_at(profile, seconds, period)
        return values

    def recurring_at(self, seconds: np.ndarray) -> list[Array | float]:
        """The peaks, with those of jobs, and the dips."""
        bins = beside(self.centre, _bin_of(seconds, DAY, constants.BINS_PER_DAY))
        peaks, dips = (usual[bins] if len(usual) else 0.0 for usual in (self.peaks, self.dips))
        if len(self.jobs):
            xp = namespace(self.centre)
            rise = xp.zeros(
                (len(seconds), *self.centre.shape), dtype=xp.float32, device=bins.device
            )
            rise[:, *self._job_cells] = job_rise(self._jobs_in_use, seconds)
            peaks = rise + peaks
        return [peaks, dips]


def can_learn(n_rows: int, step: float, period: int) -> bool:
    return n_rows * step >= constants.LEAST_CYCLES * period and step <= period / 4


def is_weekend(seconds: np.ndarray) -> np.ndarray:
    return (seconds // DAY - _SATURDAY) % 7 < 2


def profile_at(profile: Array, seconds: np.ndarray, period: int) -> Array:
    """Interpolate a (bin, ...) profile at each time."""
    before, after, share = beside(profile, _between_bins(seconds, period, len(profile)))
    start, values = profile[before], profile[after]
    values -= start
    values *= share.reshape(-1, *[1] * (profile.ndim - 1))
    values += start
    return values


def _take_profile(
    residual: Array, seconds: np.ndarray, step: float, period: int, n_bins: int
) -> Array:
    """Return the (bin, series) profile, and subtract from each row what other cycles predict."""
    xp, cycle, n_series = namespace(residual), _cycle_of(seconds, period), residual.shape[1]
    means = _without_incidents(
        _bin_means(residual, cycle, _bin_of(seconds, period, n_bins), n_bins)
    )
    is_seen, width = means == means, max(1.0, step * n_bins / period / 2)
    totals = circular_blur(xp.nan_to_num(means), width)
    counts = circular_blur(xp.astype(is_seen, xp.float64), width)
    total, count = totals.sum(axis=0), counts.sum(axis=0)
    others = xp.astype((total - totals) / (count - counts).clip(1e-3), xp.float32)

    explained = statistics.mean((means * others).reshape(-1, n_series))
    energy = statistics.mean(xp.where(is_seen, others**2, np.nan).reshape(-1, n_series))
    reliability = xp.astype((explained / energy.clip(1e-12)).clip(0, 1), xp.float32)
    reliability *= reliability >= constants.LEAST_RELIABILITY
    cycle, before, after, share = beside(means, (cycle, *_between_bins(seconds, period, n_bins)))
    start = others[cycle, before]
    residual -= reliability * (start + share[:, None] * (others[cycle, after] - start))
    return xp.astype(reliability * total / count.clip(1e-3), xp.float32)


def _without_incidents(means: Array) -> Array:
    """Draw each (cycle, bin, series) mean that lies far from the other cycles' towards them."""
    xp = namespace(means)
    # A flat cycle casts the deciding vote where one of only two holds an incident.
    votes = xp.sort(xp.concat([means, xp.zeros_like(means[:1])]), axis=0)
    last = (votes == votes).sum(axis=0, keepdims=True) - 1
    low, high = (xp.take_along_axis(votes, n // 2, axis=0)[0] for n in (last, last + 1))
    median = xp.where(abs(low) > abs(high), low, high)
    pooled = abs(means - median).reshape(-1, means.shape[2])
    reach = constants.OUTLYING_BIN * statistics.median(xp.where(pooled > 0, pooled, np.nan))
    return means.clip(median - reach, median + reach)


def _take_weekends(residual: Array, seconds: np.ndarray, step: float) -> Array:
    """Saturday and Sunday vouch for each other, so one weekend is enough. Return a week."""
    xp = namespace(residual)
    week = xp.zeros((7, 24, residual.shape[1]), dtype=xp.float32, device=residual.device)
    is_off = is_weekend(seconds)
    if can_learn(is_off.sum(), step, DAY) and can_learn((~is_off).sum(), step, DAY):
        rows = beside(residual, is_off)
        on_weekdays = statistics.median(residual[~rows])
        residual -= on_weekdays
        weekends = residual[rows]
        week[_SATURDAY : _SATURDAY + 2] = _take_profile(weekends, seconds[is_off], step, DAY, 24)
        residual[rows] = weekends
        week += on_weekdays
    return week.reshape(_HOURS_PER_WEEK, -1)


def _recurring(rise: Array, seconds: np.ndarray, least_change: Array) -> Array:
    """(bin, series): the height that most days reach in or beside a bin, where it stands out."""
    xp, n_bins, day = namespace(rise), constants.BINS_PER_DAY, _cycle_of(seconds, DAY)
    place = day * n_bins + _bin_of(seconds, DAY, n_bins)
    highest = max_by(place, (int(day.max()) + 1) * n_bins, xp.where(rise == rise, rise, -np.inf))
    highest = highest.reshape(-1, n_bins, rise.shape[1])
    highest = xp.maximum(highest, xp.maximum(*(xp.roll(highest, n, axis=1) for n in (1, -1))))
    is_seen = xp.isfinite(highest)
    ordered, n_days = xp.sort(xp.where(is_seen, highest, np.nan), axis=0), is_seen.sum(axis=0)
    # All of three days, or the five weekdays of seven.
    usual = xp.nan_to_num(xp.take_along_axis(ordered, (n_days[None] - 1).clip(0) // 3, axis=0)[0])
    stands_out = usual > 2 * statistics.median(usual).clip(0) + least_change / 2
    return constants.MARGIN * usual * (stands_out & (n_days > 1))


def _cycle_of(seconds: np.ndarray, period: int) -> np.ndarray:
    return np.unique((seconds - seconds.min()) // period, return_inverse=True)[1]


def _bin_of(seconds: np.ndarray, period: int, n_bins: int) -> np.ndarray:
    return (seconds % period * n_bins // period).astype(int)


def _bin_means(values: Array, cycle: np.ndarray, bins: np.ndarray, n_bins: int) -> Array:
    """(time, series) -> (cycle, bin, series), NaN where empty."""
    xp, n_rows, n_cycles = namespace(values), len(values), int(cycle.max()) + 1
    members = cycle * n_bins + bins, np.arange(n_rows), np.ones(n_rows)
    sum_by_bin = SparseMap(*members, (n_cycles * n_bins, n_rows))
    count, total = sum_by_bin @ (values == values), sum_by_bin @ statistics.zero_if_missing(values)
    return (total / xp.where(count > 0, count, np.nan)).reshape(-1, n_bins, values.shape[1])


def _between_bins(
    seconds: np.ndarray, period: int, n_bins: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    before, share = np.divmod(seconds * (n_bins / period) - 0.5, 1)
    before = before.astype(int)
    return before % n_bins, (before + 1) % n_bins, share.astype(np.float32)
