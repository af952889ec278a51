"""Each series' recent level, by exponential smoothing that skips outliers.

See Gelper, Fried and Croux, "Robust forecasting with exponential and Holt-Winters smoothing".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, may_hold, namespace
from skstgcl._baseline.statistics import zero_if_missing
from skstgcl._baseline.transform import State
from skstgcl._blocks import BLOCK, by_block
from skstgcl._validation.kinds import DOWN, ERRORS, SUCCESS, TRAFFIC, UP, column

_BLOCKS_TO_TRY = 20


class _Held(NamedTuple):
    """A change that the level does not follow."""

    age: Array  # in rows
    distance: Array  # its smoothed size
    reach: Array  # that size when it settled


@dataclass(frozen=True)
class Level:
    """Follows gradual change up to a limit. A change that is sudden, or goes past the limit, is
    accepted once it has held still for the horizon. Arrays are (metric, node).
    """

    rate: np.ndarray  # for each block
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
        # Garbage collection makes use noisy, but a leak must show all the same.
        noise = constants.SUDDEN * scale * ~column("runs_out", kinds)
        limit = np.maximum(noise, column("drift", kinds) * least_change)
        most_fall = np.where(column("hurts", kinds) == UP, np.inf, limit)
        most_rise = np.where((column("hurts", kinds) == DOWN) | (kinds == TRAFFIC), np.inf, limit)
        rows = max(rows, constants.LEAST_LEVEL_ROWS)
        # A trickle of errors is never sudden, and must not be followed while it adds up.
        rate = BLOCK / np.where(np.isin(kinds, [ERRORS, SUCCESS]), max(rows, horizon / 4), rows)
        zero = np.zeros(kinds.shape)
        arrays = (array.astype(np.float32) for array in (sudden, most_fall, most_rise, zero, zero))
        return cls(rate.astype(np.float32), horizon, *arrays)

    def begin(self) -> State:
        held = dict.fromkeys(_Held._fields, namespace(self.start).zeros_like(self.start))
        return {"level": self.start, "anchor": self.start_anchor} | held

    def apply(self, residual: Array, state: State) -> tuple[Array, Array, State]:
        """Return the level and the anchor that the rows before each block have shown."""
        state = state or self.begin()
        if len(residual) < BLOCK:
            return state["level"][None], state["anchor"][None], state
        levels, anchors, state = self._follow(_block_means(residual), state)
        n_blocks = -(-len(residual) // BLOCK)
        return levels[:n_blocks], anchors[:n_blocks], state

    def accept(self, state: State, values: np.ndarray) -> State:
        """Take ``values`` as the new normal, where they are not NaN."""
        state, keeps = state or self.begin(), np.isnan(values)
        new: dict[str, Any] = {"level": values, "anchor": values} | dict.fromkeys(_Held._fields, 0)
        return {key: np.where(keeps, state[key], new[key]).astype(np.float32) for key in new}

    def _follow(self, means: Array, state: State) -> tuple[Array, Array, State]:
        """Return the level and the anchor before each block and after the last.

        Blocks are taken one by one while a series is held, and many at a time while none is.
        """
        xp, level, anchor = namespace(means), state["level"], state["anchor"]
        held = _Held(*(state[name] for name in _Held._fields))
        shape = (2, len(means) + 1, *level.shape)
        levels, anchors = xp.empty(shape, dtype=means.dtype, device=means.device)
        levels[0], anchors[0] = level, anchor
        limits = anchor - self.most_fall, anchor + self.most_rise
        is_holding, done = may_hold(held.age), 0
        while done < len(means):
            if not is_holding and done + 1 < len(means):
                some = means[done : done + _BLOCKS_TO_TRY]
                n_calm = self._smooth(some, levels[done : done + len(some) + 1], limits)
                anchors[done : done + n_calm + 1] = anchor
                level = levels[done := done + n_calm]
                if n_calm == len(some):
                    continue
            shift = means[done] - level
            size = abs(shift)
            is_sudden, is_gradual = size > self.sudden, size <= self.sudden  # neither, if missing
            wanted = level + xp.where(is_gradual, shift, 0) * self.rate
            level = xp.minimum(xp.maximum(wanted, limits[0]), limits[1])
            is_held = is_sudden | (level != wanted)
            if is_holding or may_hold(is_held):
                held, mean = self._aged(held, size, is_held, is_gradual), means[done]
                is_back = is_sudden & (abs(mean) < self._back)
                if may_hold(jumps := is_back | (is_held & (held.age >= self.horizon))):
                    level = xp.where(jumps, mean, level)
                    anchor = xp.where(jumps, mean * ~is_back, anchor)
                    limits = anchor - self.most_fall, anchor + self.most_rise
                    held = held._replace(age=held.age * ~jumps)
                is_holding = may_hold(held.age)
            done += 1
            levels[done], anchors[done] = level, anchor
        last = xp.asarray(level, copy=True)  # a view would keep all the levels alive
        return levels, anchors, {"level": last, "anchor": anchor} | held._asdict()

    def _smooth(self, means: np.ndarray, levels: np.ndarray, limits: tuple[Array, Array]) -> int:
        """Fill in the levels as if no series were held, and return for how many blocks none is.

        Checking afterwards takes a quarter of the operations. Only the CPU gains by it.
        """
        level, rates = levels[0], (means == means) * self.rate
        for mean, rate, after in zip(zero_if_missing(means), rates, levels[1:], strict=True):
            np.subtract(mean, level, after)
            after *= rate
            after += level
            level = after
        is_held = abs(means - levels[:-1]) > self.sudden
        is_held |= (levels[1:] < limits[0]) | (levels[1:] > limits[1])
        first = int(is_held.argmax())
        return first // level.size if is_held.flat[first] else len(means)

    def _aged(self, held: _Held, size: Array, is_held: Array, is_gradual: Array) -> _Held:
        """A series that is still climbing, as leaking memory is, has not found a new normal."""
        xp, older = namespace(size), held.age + BLOCK
        rate = BLOCK / older  # a plain mean, while it is young
        before = held.distance * (held.age > 0)
        distance = before + (xp.maximum(rate, self.rate) * xp.where(is_held, size - before, 0))
        reach = xp.where(rate > self.rate, distance, held.reach)
        age = xp.where(is_held, older, held.age - BLOCK * xp.sign(held.age) * is_gradual)
        if may_hold(climbs := is_held & (distance > reach + self._climb)):
            age, reach = xp.where(climbs, BLOCK, age), xp.where(climbs, distance, reach)
        return _Held(age, distance, reach)

    @cached_property
    def _back(self) -> np.ndarray:
        return self.sudden / constants.RETURN

    @cached_property
    def _climb(self) -> np.ndarray:
        return constants.CLIMB * self.sudden


def _block_means(rows: Array) -> Array:
    """Of the whole blocks; NaN for one with no data."""
    xp = namespace(rows)
    blocks = by_block(rows[: len(rows) // BLOCK * BLOCK])
    means = blocks.sum(axis=1) / BLOCK
    if may_hold(means != means):
        is_seen = blocks == blocks
        count = is_seen.sum(axis=1, dtype=xp.float32)
        means = xp.where(is_seen, blocks, 0).sum(axis=1) / xp.where(count > 0, count, np.nan)
    return means
