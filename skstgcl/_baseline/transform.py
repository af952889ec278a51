"""Raw values to a scale on which changes add up: counters become rates, and sizes logarithms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, may_hold, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._validation.kinds import BACKLOG, ERRORS, SPACE, UNKNOWN, column
from skstgcl._validation.units import SHARES

State = dict[str, Array]
"""What a stage recalls of earlier rows. It is empty at first, and never written to."""

_LARGEST = 1e30  # in knees; single precision holds it


@dataclass(frozen=True)
class Transform:
    """``y = sign(x) log(1 + |x| / knee)``. Arrays are (metric, node).

    A share is measured from its ceiling: from 99.99% to 99.3%, failures grow seventyfold.
    """

    is_counter: np.ndarray
    knee: np.ndarray  # NaN if never observed; 0 if always 0, which leaves no unit to measure in
    least_change: np.ndarray  # in y: anything smaller does not matter
    ceiling: np.ndarray  # 1 or 100 for a share, and else 0

    @classmethod
    def learn(
        cls, raw: Array, steps: np.ndarray, kinds: np.ndarray, units: np.ndarray, window_rows: int
    ) -> Self:
        xp, is_counter = namespace(raw), _is_counter(raw, kinds, units)
        values = _rates(raw, steps, beside(raw, is_counter.nonzero()), None)
        ceiling = _ceiling(values, kinds, units) * ~is_counter
        if ceiling.any():
            values = values - beside(raw, ceiling)
            values *= beside(raw, np.where(ceiling, -1, 1))
        typical = statistics.median(xp.where(values != 0, abs(values), np.nan))
        lowest, low, quartile = statistics.quantiles(values, 0, 1 / constants.KNEE_RATIO, 0.25)
        # Near zero a logarithm blows noise up, so the knee keeps clear of the noise there.
        noise = statistics.median(xp.where(values[1:] <= low, abs(xp.diff(values, axis=0)), np.nan))
        typical, lowest, low, quartile, noise = to_host((typical, lowest, low, quartile, noise))
        is_signed, nears_zero = quartile < 0, lowest <= 2 * typical / constants.KNEE_RATIO
        knee = nears_zero * (2 * constants.KNEE_RATIO * noise - low) / np.where(typical, typical, 1)
        knee[is_signed | (nears_zero & (kinds == UNKNOWN))] = np.inf
        knee = knee.clip(1 / constants.KNEE_RATIO, constants.KNEE_RATIO)
        # A centred series has no meaningful zero, and so no relative change.
        slope = np.where(is_signed, constants.LEAST_SCALE, 1) / (1 + knee)
        knee *= typical
        # These are often 0, and it takes several at once to mean anything.
        is_failures = (ceiling > 0) & (kinds != SPACE)
        is_count = (np.isin(kinds, [ERRORS, BACKLOG]) | is_failures) & ~is_signed
        slope[is_count] = constants.KNEE_RATIO / (1 + constants.KNEE_RATIO)
        knee[is_count] = to_host(_error_knee(values[:, beside(raw, is_count)], window_rows))
        least = constants.LEAST_FAILING * ceiling
        knee = np.where(is_failures, knee.clip(least / 2, ceiling / constants.KNEE_RATIO), knee)
        knee[to_host((values == values).sum(axis=0)) < 2] = np.nan
        return cls(is_counter, knee, column("least_change", kinds) * slope, ceiling)

    def rates(self, raw: Array, steps: np.ndarray, state: State) -> tuple[Array, State]:
        """The values, with each counter's rise for each step in place of its total."""
        return _rates(raw, steps, self._counters, state.get("previous")), {"previous": raw[-1]}

    def forward(self, values: Array) -> Array:
        xp = namespace(values)
        if len(self._shares[0]):
            values = values - self.ceiling
        with np.errstate(over="ignore"):
            scaled = xp.astype(values * self._per_knee, xp.float32)
        size = abs(scaled).clip(0, _LARGEST)
        size += 1
        logs = xp.log(size, out=size)
        if may_hold(scaled < 0):
            xp.copysign(logs, scaled, out=logs)
        if len((cells := self._always_zero)[0]):
            logs[:, *cells] = xp.astype(xp.sign(values[:, *cells]), xp.float32) * self._departure
        return logs

    def inverse(self, logs: np.ndarray) -> np.ndarray:
        return self.ceiling + self.knee * np.sign(logs) * np.expm1(np.abs(logs, dtype=float))

    @cached_property
    def least_scale(self) -> np.ndarray:
        return (constants.LEAST_SCALE * self.least_change).astype(np.float32)

    @cached_property
    def _counters(self) -> tuple[np.ndarray, ...]:
        return self.is_counter.nonzero()

    @cached_property
    def _shares(self) -> tuple[np.ndarray, ...]:
        return self.ceiling.nonzero()

    @cached_property
    def _always_zero(self) -> tuple[np.ndarray, ...]:
        return (self.knee == 0).nonzero()

    @cached_property
    def _departure(self) -> np.ndarray:
        """What any value counts as, in each series that was always 0."""
        return (2 * self.least_change[self._always_zero]).astype(np.float32)

    @cached_property
    def _per_knee(self) -> np.ndarray:
        return 1 / np.where(self.knee == 0, 1, self.knee)


def fill_absent_errors(raw: Array, is_errors: Array, can_report: Array) -> Array:
    """An error series is absent until there is an error, so it is 0 while its service reports.

    ``can_report`` marks the services that have other series, whose absence would show silence.
    """
    is_missing = raw != raw
    if not (may_hold(is_missing) and may_hold(is_absent := is_missing & is_errors)):
        return raw
    reports = ~is_missing.all(axis=1, keepdims=True) | ~can_report
    return namespace(raw).where(is_absent & reports, 0, raw)


def _ceiling(values: Array, kinds: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Use that stays under 1 or 100 may be in gigabytes, so there it takes the name's word."""
    is_share = column("has_ceiling", kinds) & ((kinds != SPACE) | np.isin(units, SHARES))
    if not is_share.any():
        return np.zeros(kinds.shape)
    lowest, highest = to_host(statistics.quantiles(statistics.evenly_spaced(values), 0, 1))
    is_percent = (units == "percent") | ((highest > 1) & ((kinds != SPACE) | (units == "share")))
    ceiling = np.where(is_percent, 100.0, 1.0)
    return ceiling * (is_share & (lowest >= 0) & (highest > 0) & (highest <= ceiling))


def _rates(raw: Array, steps: np.ndarray, cells: tuple[Array, ...], previous: Array) -> Array:
    """``cells`` are the counters' places, and ``previous`` is the row before, or None."""
    if not len(cells[0]):
        return raw
    xp, totals = namespace(raw), raw[:, *cells]
    before = xp.full_like(totals[0], np.nan) if previous is None else previous[cells]
    with np.errstate(over="ignore"):
        rises = xp.diff(totals, axis=0, prepend=before[None])
    rises /= beside(raw, np.maximum(steps.round(), 1)[:, None])
    values = xp.asarray(raw, copy=True)
    values[:, *cells] = xp.where((rises >= 0) & (rises < np.inf), rises, np.nan)  # else a reset
    return values


def _is_counter(raw: Array, kinds: np.ndarray, units: np.ndarray) -> np.ndarray:
    """It rises, and falls only by starting again. An error counter may rise seldom, but then it
    keeps its count. If it never moved, only its name can tell.
    """
    before, after = raw[:-1], raw[1:]
    repeats = after == before
    events = after > before, after < before, after < before / 2, repeats, repeats & (after > 0)
    n_rises, n_falls, n_resets, n_repeats, n_kept = (to_host(e.sum(axis=0)) for e in events)
    is_errors = kinds == ERRORS
    is_rising = n_rises > constants.INCIDENT_ROWS * np.maximum(n_falls, ~is_errors)
    is_busy_enough = (n_rises > n_repeats) | (is_errors & (n_kept > constants.INCIDENT_ROWS))
    is_at_rest = is_errors & (units == "total") & (n_rises + n_falls == 0)
    is_counter = (n_falls == n_resets) & is_rising & is_busy_enough
    return (is_counter | is_at_rest) & ~to_host((raw < 0).any(axis=0))


def _error_knee(errors: Array, window_rows: int) -> Array:
    """Where errors are rare, a lone one lies well under the knee. Brief runs show its size."""
    xp, has_errors = namespace(errors), errors > 0
    usual, upper_quartile = statistics.quantiles(errors, 0.5, 0.75)
    runs = statistics.finished_runs(has_errors)
    has_lone_errors = ((runs > 0) & (runs <= window_rows)).sum(axis=0) > 1
    is_often_zero = (errors == 0).any(axis=0) & (upper_quartile > 0)
    smallest = xp.min(xp.where(has_errors, errors, np.inf), axis=0)
    lone = xp.where(has_lone_errors | (is_often_zero & (usual == 0)), smallest, 0)
    return xp.maximum(usual / constants.KNEE_RATIO, constants.LONE_ERROR_KNEE * lone)
