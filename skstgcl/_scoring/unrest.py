"""Trouble that is mild, but wide or long."""

from dataclasses import dataclass

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, may_hold, namespace
from skstgcl._baseline.statistics import moving_mean, zero_if_missing
from skstgcl._baseline.transform import State
from skstgcl._blocks import BLOCK, by_block
from skstgcl._scoring.evidence import surprise


@dataclass(frozen=True)
class Noise:
    """Each series' usual noise. Arrays are (metric, node)."""

    own: np.ndarray  # the size of a deviation
    step: np.ndarray  # the size of its change from the row before
    power: np.ndarray  # the mean of ``power_of``

    def calm(self, recent: Array, sudden: Array, horizon: int, state: State) -> tuple[Array, State]:
        """Each block's factor: under 1 for a series that has been noisy for about a horizon.

        Deviations beyond ``sudden`` are no noise.
        """
        xp = namespace(recent)
        carried = state["mean"] if state else xp.ones_like(self.own)
        means = carried[None]
        if len(recent) >= BLOCK:
            power = power_of(recent, self.own)
            power /= self.power
            power[~(abs(recent) <= sudden)] = 1
            blocks = by_block(power).sum(axis=1) / BLOCK
            later = xp.astype(moving_mean(blocks, carried, 2 * horizon / BLOCK), xp.float32)
            means, carried = xp.concat([means, later[:-1]]), later[-1]
        return 1 / xp.sqrt(means.clip(1, np.inf))[:, None], {"mean": carried}

    def unrest(
        self, excess: Array, recent: Array, calm: Array, state: State
    ) -> tuple[Array, State]:
        """Each row's mean surprise at all deviations and steps, large or not. NaN without data."""
        xp, cells, step = namespace(recent), (1, 2), namespace(recent).empty_like(recent)
        xp.subtract(recent[0], state.get("previous", recent[0]), out=step[0])
        xp.subtract(recent[1:], recent[:-1], out=step[1:])
        by_block(step)[:] *= calm / self.step
        total = surprise(by_block(excess) * (calm / self.own)).reshape(excess.shape).sum(axis=cells)
        total += constants.STEP_WEIGHT * surprise(zero_if_missing(step)).sum(axis=cells)
        total, count = xp.astype(total, xp.float64), recent.shape[1] * recent.shape[2]
        if may_hold(is_missing := recent != recent):
            count -= is_missing.sum(axis=cells)
            count = xp.where(count > 0, count, np.nan)
        return total / count, {"previous": recent[-1]}


@dataclass(frozen=True)
class Unrest:
    """More unrest than usual raises the score, by a bounded amount."""

    usual: float
    cap: float

    @property
    def most(self) -> float:
        return constants.UNREST_WEIGHT * float(np.log((self.cap / self.usual + 1) / 2))

    def apply(self, unrest: Array, state: State) -> tuple[Array, State]:
        xp = namespace(unrest)
        ratio = xp.where(unrest == unrest, unrest.clip(0, self.cap) / self.usual, 1)[:, None]
        start = state["mean"] if state else xp.ones_like(ratio[0])
        mean = moving_mean(ratio, start, constants.UNREST_ROWS)
        return constants.UNREST_WEIGHT * xp.log((mean[:, 0] + 1) / 2), {"mean": mean[-1]}


def power_of(recent: Array, scale: Array) -> Array:
    """The squared deviation, cut so that no outage counts for more than steady noise can.

    The floor gives a series that never moved a noise to compare with.
    """
    squared = recent / scale
    squared *= squared
    power = squared.clip(0, constants.NOISE_CAP)
    power += constants.LEAST_SCALE
    return power
