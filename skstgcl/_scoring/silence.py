"""Services that stop reporting, or whose values freeze, for longer than is usual for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, may_hold, namespace, running_max, to_host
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
    def learn(cls, stale: Array, rows_per_day: int, clock: Clock, horizon: int) -> Self:
        """``stale`` is ``stale_states`` of the history. A gap is usual if it comes about daily."""
        xp, n_days = namespace(stale), round(len(stale) / rows_per_day)
        has_begun = running_max(xp.astype(~stale[:, :1], xp.uint8)) > 0
        runs = statistics.finished_runs(stale & has_begun)
        has_retired = runs[-1] > horizon
        runs[-1] *= ~has_retired
        is_habit = runs.sum(axis=0) > constants.FAULTY_SHARE * has_begun.sum(axis=0)
        is_habit[1] |= (runs[:, 1] > 0).sum(axis=0) > constants.INCIDENT_ROWS  # a coarse gauge
        runs = xp.sort(runs, axis=0)
        usual = xp.where(is_habit, runs[-1], runs[-min(max(2, n_days), len(runs))])
        longest = constants.GAP_FACTOR * to_host(usual) + grace(clock)
        # Only what has been seen to change can freeze.
        never_moves = to_host(stale.any(axis=1).sum(axis=0)) >= len(stale) - 1
        longest[1, never_moves], longest[:, ~to_host(has_begun[-1, 0])] = np.inf, np.inf
        return cls(longest, to_host(has_retired) * (horizon + 1), horizon)

    def apply(self, raw: Array, state: State) -> tuple[Array, Array, State]:
        """Return how far off each (time, state, node) is, in bars, and its age in rows."""
        xp, is_stale = namespace(raw), stale_states(raw, state.get("previous"))
        ages = statistics.run_lengths(is_stale, state.get("age", self.start))
        size = xp.zeros(ages.shape, dtype=xp.float32, device=raw.device)
        if may_hold(is_stale):
            # Up to its limit a gap is only a little odd.
            size[:, 0] = (ages[:, 0] / self.longest[0].clip(1)).clip(0, 1) / constants.BAR_Z
            size = xp.where(ages > self.longest, constants.OBVIOUS_BARS, size)
            size *= ages <= xp.where(self.start > 0, 0, self.longest) + self.horizon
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


def stale_states(raw: Array, previous: Array | None) -> Array:
    """(time, state, node). A service at rest, with nothing but zeros, is not frozen."""
    xp, is_missing = namespace(raw), raw != raw
    repeats = xp.zeros_like(is_missing)
    repeats[1:] = raw[1:] == raw[:-1]
    if previous is not None:
        repeats[0] = raw[0] == previous
    states = xp.zeros((len(raw), len(STATES), raw.shape[2]), dtype=xp.bool, device=raw.device)
    is_idle = repeats | is_missing  # one series of each service mostly settles it
    if may_hold(is_idle[:, -1]) and may_hold(is_stale := is_idle.all(axis=1)):
        states[:, 0] = is_missing.all(axis=1)
        states[:, 1] = is_stale & (repeats & (raw != 0)).any(axis=1)
    return states
