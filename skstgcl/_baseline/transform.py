"""Raw values to a scale on which changes add up: counters become rates, and sizes logarithms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._validation.kinds import ERRORS, SUCCESS, UNKNOWN

State = dict[str, np.ndarray]
"""What a stage recalls of earlier rows. It is empty at first, and never written to."""

_LARGEST = 1e30  # in knees; single precision holds it


@dataclass(frozen=True)
class Transform:
    """``y = sign(x) log(1 + |x| / knee)``. Arrays are (metric, node)."""

    is_counter: np.ndarray
    knee: np.ndarray  # NaN if never observed; 0 if always 0, which leaves no unit to measure in
    least_change: np.ndarray  # in y: anything smaller does not matter

    @classmethod
    def learn(cls, raw: np.ndarray, steps: np.ndarray, kinds: np.ndarray, window_rows: int) -> Self:
        is_counter = _is_counter(raw, kinds)
        values = _rates(raw, steps, is_counter, np.full(raw.shape[1:], np.nan))
        typical = statistics.median(np.where(values != 0, np.abs(values), np.nan))
        lowest, low, quartile = statistics.quantiles(values, 0, 1 / constants.KNEE_RATIO, 0.25)
        is_signed, nears_zero = quartile < 0, lowest <= 2 * typical / constants.KNEE_RATIO
        # Near zero a logarithm blows noise up, so the knee keeps clear of the noise there.
        noise = statistics.median(
            np.where(values[1:] <= low, np.abs(np.diff(values, axis=0)), np.nan)
        )
        knee = nears_zero * (2 * constants.KNEE_RATIO * noise - low) / np.where(typical, typical, 1)
        knee[is_signed | (nears_zero & (kinds == UNKNOWN))] = np.inf
        knee = knee.clip(1 / constants.KNEE_RATIO, constants.KNEE_RATIO)
        # A centred series has no meaningful zero, and so no relative change.
        slope = np.where(is_signed, constants.LEAST_SCALE, 1) / (1 + knee)
        is_errors = (kinds == ERRORS) & ~is_signed
        slope[is_errors] = constants.KNEE_RATIO / (1 + constants.KNEE_RATIO)
        transform = cls(is_counter, knee * typical, least_changes(kinds) * slope)
        transform.knee[is_errors] = _error_knee(values[:, is_errors], window_rows)
        transform.knee[(~np.isnan(values)).sum(axis=0) < 2] = np.nan
        return transform

    def rates(self, raw: np.ndarray, steps: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """The values, with each counter's rise for each step in place of its total."""
        previous = state.get("previous", np.full(raw.shape[1:], np.nan))
        return _rates(raw, steps, self.is_counter, previous), {"previous": raw[-1]}

    def forward(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (values * self._per_knee).astype(np.float32)
        size = np.abs(scaled).clip(max=_LARGEST)
        size += 1
        logs = np.copysign(np.log(size, out=size), scaled, out=size)
        if (is_zero := self.knee == 0).any():
            logs[:, is_zero] = np.sign(values[:, is_zero]) * self.departure[is_zero]
        return logs

    def inverse(self, logs: np.ndarray) -> np.ndarray:
        return self.knee * np.sign(logs) * np.expm1(np.abs(logs, dtype=float))

    @cached_property
    def least_scale(self) -> np.ndarray:
        return (constants.LEAST_SCALE * self.least_change).astype(np.float32)

    @cached_property
    def is_nearly_linear(self) -> np.ndarray:
        return self.least_change < constants.LEAST_CHANGE / 2

    @cached_property
    def departure(self) -> np.ndarray:
        """What any value counts as, in a series that was always 0."""
        return constants.OBVIOUS_Z * self.least_scale

    @cached_property
    def _per_knee(self) -> np.ndarray:
        return 1 / np.where(self.knee == 0, 1, self.knee)


def least_changes(kinds: np.ndarray) -> np.ndarray:
    special = constants.LEAST_ERROR_CHANGE, constants.LEAST_SUCCESS_CHANGE
    return np.select([kinds == ERRORS, kinds == SUCCESS], special, constants.LEAST_CHANGE)


def fill_absent_errors(raw: np.ndarray, kinds: np.ndarray, can_report: np.ndarray) -> np.ndarray:
    """An error series is absent until there is an error, so it is 0 while its service reports.

    ``can_report`` marks the services that have other series, whose absence would show silence.
    """
    is_missing = np.isnan(raw)
    is_absent = is_missing & (kinds == ERRORS)
    if not is_absent.any():
        return raw
    reports = ~is_missing.all(axis=1, keepdims=True) | ~can_report
    return np.where(is_absent & reports, 0, raw)


def _rates(
    raw: np.ndarray, steps: np.ndarray, is_counter: np.ndarray, previous: np.ndarray
) -> np.ndarray:
    if not is_counter.any():
        return raw
    totals = np.concatenate([previous[None, is_counter], raw[:, is_counter]])
    with np.errstate(over="ignore"):
        rises = np.diff(totals, axis=0) / np.maximum(steps.round(), 1)[:, None]
    values = raw.copy()
    values[:, is_counter] = np.where((rises >= 0) & (rises < np.inf), rises, np.nan)  # else a reset
    return values


def _is_counter(raw: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """It rises, and falls only by starting again. An error counter may rise seldom."""
    before, after = raw[:-1], raw[1:]
    n_rises, n_falls = (after > before).sum(axis=0), (after < before).sum(axis=0)
    only_resets = n_falls == (after < before / 2).sum(axis=0)
    rises_often = n_rises > (after == before).sum(axis=0)
    is_rising = n_rises > constants.INCIDENT_ROWS * np.maximum(n_falls, kinds != ERRORS)
    is_positive = ~(raw < 0).any(axis=0)
    return only_resets & is_rising & is_positive & (rises_often | (kinds == ERRORS))


def _error_knee(errors: np.ndarray, window_rows: int) -> np.ndarray:
    """Where errors are rare, a lone one lies well under the knee. Brief runs show its size."""
    has_errors, usual = errors > 0, statistics.median(errors)
    runs = statistics.finished_runs(has_errors)
    has_lone_errors = ((runs > 0) & (runs <= window_rows)).sum(axis=0) > 1
    is_often_zero = (errors == 0).any(axis=0) & (statistics.quantiles(errors, 0.75)[0] > 0)
    smallest = np.where(has_errors, errors, np.inf).min(axis=0)
    lone = np.where(has_lone_errors | (is_often_zero & (usual == 0)), smallest, 0)
    return np.maximum(usual / constants.KNEE_RATIO, constants.LONE_ERROR_KNEE * lone)
