"""Services that stop reporting, or whose values freeze, for longer than is usual for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._baseline.transform import State
from skstgcl._validation.clock import Clock

STATES = ("silent", "frozen")


@dataclass(frozen=True)
class Silence:
    """Arrays are (state, node), in rows."""

    longest: np.ndarray  # that is no fault; infinite where none is
    start: np.ndarray  # past the horizon for a service that the history saw retire
    horizon: int

    @classmethod
    def learn(cls, stale: np.ndarray, rows_per_day: int, clock: Clock, horizon: int) -> Self:
        """``stale`` is ``stale_states`` of the history. A gap is usual if it comes about daily."""
        n_days = round(len(stale) / rows_per_day)
        has_begun = np.logical_or.accumulate(~stale[:, :1], axis=0)
        runs = statistics.finished_runs(stale & has_begun)
        has_retired = runs[-1] > horizon
        runs[-1] *= ~has_retired
        is_habit = runs.sum(axis=0) > constants.FAULTY_SHARE * has_begun.sum(axis=0)
        is_habit[1] |= (runs[:, 1] > 0).sum(axis=0) > constants.INCIDENT_ROWS  # a coarse gauge
        runs.sort(axis=0)
        usual = np.where(is_habit, runs[-1], runs[-min(max(2, n_days), len(runs))])
        longest = constants.GAP_FACTOR * usual + grace(clock)
        # Only what has been seen to change can freeze.
        never_moves = stale.any(axis=1).sum(axis=0) >= len(stale) - 1
        longest[1, never_moves], longest[:, ~has_begun[-1, 0]] = np.inf, np.inf
        return cls(longest, has_retired * (horizon + 1), horizon)

    def apply(self, raw: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray, State]:
        """Return how far off each (time, state, node) is, in usual scales, and its age in rows."""
        previous = state.get("previous", np.full(raw.shape[1:], np.nan))
        ages = statistics.run_lengths(stale_states(raw, previous), state.get("age", self.start))
        size = np.zeros(ages.shape, np.float32)
        if ages.any():
            # Up to its limit a gap is only a little odd.
            size[:, 0] = np.minimum(ages[:, 0] / np.maximum(self.longest[0], 1), 1)
            size[ages > self.longest] = constants.OBVIOUS_Z
            size[ages > self.longest + self.horizon] = 0
            size[(ages > self.horizon) & (self.start > 0)] = 0
        return size, ages, {"previous": raw[-1], "age": ages[-1]}

    def accept(self, state: State, is_accepted: np.ndarray) -> State:
        """Let these (state, node) gaps count as past the horizon."""
        is_accepted = is_accepted & np.isfinite(self.longest)
        past = np.where(is_accepted, self.longest + self.horizon + 1, 0).astype(int)
        return state | {"age": np.maximum(state.get("age", self.start), past)}


def grace(clock: Clock) -> np.ndarray:
    """(state, 1): the rows that any service may miss, as with one failed scrape, or repeat."""
    one_scrape = min(clock.rows_in_minutes(1), constants.INCIDENT_ROWS)
    return np.array([[one_scrape], [clock.window_rows]])


def stale_states(raw: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """(time, state, node). A service at rest, with nothing but zeros, is not frozen."""
    is_missing = np.isnan(raw)
    is_silent = is_missing.all(axis=1)
    repeats = np.concatenate([raw[:1] == previous, raw[1:] == raw[:-1]])
    is_frozen = (repeats | is_missing).all(axis=1) & ~is_silent
    if is_frozen.any():
        is_frozen &= (repeats & (raw != 0)).any(axis=1)
    return np.stack([is_silent, is_frozen], axis=1)
