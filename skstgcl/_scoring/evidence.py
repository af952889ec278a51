"""From sizes to evidence against each service. docs/method.md gives the formulas."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, namespace
from skstgcl._baseline.statistics import moving_mean
from skstgcl._baseline.transform import State


def surprise(size: Array) -> Array:
    """Minus the log density of Student's t, up to its constants. Far out it is the log of the
    tail probability, so that a sum of them is Fisher's combination.
    """
    squared = size * size
    squared *= 1 / constants.DEGREES
    squared += 1
    return namespace(squared).log(squared, out=squared)


def surprise_at(n_bars: Array) -> Array:
    """At series that have gone so many times as far as their bars."""
    return surprise(constants.BAR_Z * n_bars)


def evidence_at(n_bars: float) -> float:
    """Of one such series by itself."""
    return float(np.log1p(surprise_at(np.array([n_bars], float)))[0])


def joint_evidence(surprises: Array, state: State) -> tuple[Array, Array, State]:
    """(time, channel, node) -> the (time, node) evidence, and the last rows' mean surprise."""
    xp = namespace(surprises)
    now = xp.astype(surprises.sum(axis=1), xp.float64)
    start = state["mean"] if state else xp.zeros_like(now[0])
    mean = moving_mean(now, start, constants.PERSISTENCE_ROWS)
    return xp.log1p(now), mean, {"mean": mean[-1]}
