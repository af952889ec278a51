"""Each series' recent level, by exponential smoothing that skips outliers.

See Gelper, Fried and Croux, "Robust forecasting with exponential and Holt-Winters smoothing".
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline.transform import State
from skstgcl._validation.clock import BLOCK
from skstgcl._validation.kinds import CAPACITY, ERRORS, LATENCY, RESOURCE, SUCCESS, TRAFFIC

# Of a change that the level does not follow: its rows, its smoothed size, and that when it settled.
_HELD = ("age", "distance", "reach")


@dataclass(frozen=True)
class Level:
    """Follows gradual change up to a limit. A change that is sudden, or goes past the limit, is
    accepted once it has held still for the horizon. Arrays are (metric, node).
    """

    rate: float  # for each block
    horizon: int  # rows
    sudden: np.ndarray
    most_fall: np.ndarray  # from the anchor: the baseline, or the level that was last accepted
    most_rise: np.ndarray
    start: np.ndarray  # the level and the anchor at the end of the history
    start_anchor: np.ndarray

    @classmethod
    def learn(
        cls, scale: np.ndarray, least_change: np.ndarray, kinds: np.ndarray, rows: int, horizon: int
    ) -> Self:
        """``scale`` is the seasonal residual's, and ``rows`` the smoothing's time constant."""
        sudden = np.maximum(constants.SUDDEN * scale, least_change)
        special = constants.RESOURCE_DRIFT, constants.TRAFFIC_DRIFT
        drift = np.select([kinds == RESOURCE, kinds == TRAFFIC], special, constants.DRIFT)
        limit = np.maximum(constants.SUDDEN * scale, drift * least_change)
        most_fall = np.where(np.isin(kinds, [LATENCY, ERRORS, RESOURCE]), np.inf, limit)
        most_rise = np.where(np.isin(kinds, [SUCCESS, CAPACITY, TRAFFIC]), np.inf, limit)
        zero = np.zeros(kinds.shape)
        arrays = (array.astype(np.float32) for array in (sudden, most_fall, most_rise, zero, zero))
        return cls(BLOCK / max(rows, constants.LEAST_LEVEL_ROWS), horizon, *arrays)

    def begin(self) -> State:
        zero = np.zeros_like(self.start)
        return {"level": self.start, "anchor": self.start_anchor} | dict.fromkeys(_HELD, zero)

    def apply(self, residual: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray, State]:
        """Return the level that the rows before each row's block have shown, and the anchor."""
        state = state or self.begin()
        n_blocks = len(residual) // BLOCK
        blocks = residual[: n_blocks * BLOCK].reshape(n_blocks, BLOCK, *residual.shape[1:])
        means = blocks.mean(axis=1)
        if np.isnan(means).any():
            count = (blocks == blocks).sum(axis=1, dtype=np.float32)
            means = np.nansum(blocks, axis=1) / np.where(count > 0, count, np.nan)
        past = np.empty((2, n_blocks + 1, *residual.shape[1:]), np.float32)
        for number, mean in enumerate(means):
            past[0, number], past[1, number] = state["level"], state["anchor"]
            state = self._update(mean, **state)
        past[0, -1], past[1, -1] = state["level"], state["anchor"]
        level, anchor = past.repeat(BLOCK, axis=1)[:, : len(residual)]
        return level, anchor, state

    def accept(self, state: State, values: np.ndarray) -> State:
        """Take ``values`` as the new normal, where they are not NaN."""
        state, keeps = state or self.begin(), np.isnan(values)
        new: dict[str, Any] = {"level": values, "anchor": values} | dict.fromkeys(_HELD, 0)
        return {key: np.where(keeps, state[key], new[key]).astype(np.float32) for key in new}

    def _update(
        self,
        mean: np.ndarray,
        level: np.ndarray,
        anchor: np.ndarray,
        age: np.ndarray,
        distance: np.ndarray,
        reach: np.ndarray,
    ) -> State:
        shift = mean - level
        size = np.abs(shift)
        is_sudden, is_gradual = size > self.sudden, size <= self.sudden  # neither, if missing
        wanted = level + np.where(is_gradual, shift, 0) * np.float32(self.rate)
        level = np.minimum(np.maximum(wanted, anchor - self.most_fall), anchor + self.most_rise)
        is_held = is_sudden | (level != wanted)
        if not (is_held.any() or age.any()):
            return {"level": level, "anchor": anchor} | dict.fromkeys(_HELD, age)

        # A series that is still climbing, as leaking memory is, has not found a new normal.
        rate = np.maximum(BLOCK / (age + BLOCK), self.rate)  # a plain mean, while it is young
        distance = np.where(is_held, distance + rate * (size - distance), distance)
        reach = np.where(rate > self.rate, distance, reach)
        climbs = is_held & (distance > reach + constants.CLIMB * self.sudden)
        reach = np.where(climbs, distance, reach)
        age = np.where(is_held, age + BLOCK, age - BLOCK * is_gradual).clip(0).astype(np.float32)
        age[climbs] = BLOCK
        is_back = is_sudden & (constants.RETURN * np.abs(mean) < np.minimum(size, self.sudden))
        jumps = is_back | (is_held & (age >= self.horizon))
        if jumps.any():
            level = np.where(jumps, mean, level)
            anchor = np.where(jumps, mean * ~is_back, anchor)
            age[jumps] = 0
        held = age, distance * (age > 0), reach * (age > 0)
        return {"level": level, "anchor": anchor} | dict(zip(_HELD, held, strict=True))
