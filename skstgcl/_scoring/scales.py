"""From each series' residuals to how far off it is, in its usual scales."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._baseline.transform import State, Transform
from skstgcl._scoring.evidence import moving_mean
from skstgcl._scoring.predictor import Predicted
from skstgcl._validation.clock import BLOCK
from skstgcl._validation.kinds import RESOURCE, UNKNOWN


class Standardised(NamedTuple):
    """Each is (time, metric, node), and 0 where unknown."""

    size: np.ndarray  # of the harmful deviation, as far as it matters
    own: np.ndarray  # of all of it, whatever the neighbours explain
    step: np.ndarray


@dataclass(frozen=True)
class Scales:
    """The usual size of four residuals of each series. Arrays are (metric, node)."""

    own: np.ndarray  # from the baseline
    graph: np.ndarray  # from the network's prediction
    held: np.ndarray  # the same, as far as it holds for three rows, which no spike does
    step: np.ndarray  # from the row before
    noise: np.ndarray  # the mean of ``noise_of``

    def apply(
        self,
        excess: np.ndarray,
        recent: np.ndarray,
        predicted: Predicted,
        baseline: Baseline,
        kinds: np.ndarray,
        state: State,
    ) -> tuple[Standardised, State]:
        """Neighbours can excuse a deviation, but never create one."""
        # A sudden change is no noise, unless we cannot tell what the metric is.
        sudden = np.where(kinds == UNKNOWN, np.float32(np.inf), baseline.level.sudden)
        noise = state.get("noise", np.ones_like(self.own))
        calm, noise = self._calm(recent, noise, sudden, baseline.level.horizon)
        least_change = baseline.transform.least_change
        previous = state.get("previous", np.full_like(self.own, np.nan))
        step = np.concatenate([recent[:1] - previous, recent[1:] - recent[:-1]])
        step *= calm
        step /= self.step
        own = excess * calm
        own /= self.own

        size = np.minimum(np.sign(recent) * (recent - predicted.mean), excess)
        size *= calm
        size /= predicted.spread
        rows = np.concatenate(
            [state.get("earlier", np.zeros((2, *self.own.shape), np.float32)), size]
        )
        size /= self.graph
        np.fmax(size, held_of(rows) / self.held, out=size)
        np.maximum(size, constants.OWN_WEIGHT * own, out=size)
        matters = excess * (constants.NOTABLE_Z**0.5 / least_change).astype(np.float32)
        np.minimum(size, np.square(matters, out=matters), out=size)
        standardised = Standardised(*map(statistics.zero_if_missing, (size, own, step)))
        return standardised, {"noise": noise, "previous": recent[-1], "earlier": rows[-2:]}

    def _calm(
        self, recent: np.ndarray, carried: np.ndarray, sudden: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A factor of at most 1 for a series that has been noisier than usual for a horizon."""
        n_blocks = len(recent) // BLOCK
        means = carried[None]
        if n_blocks:
            rows = recent[: n_blocks * BLOCK]
            noise = np.where(np.abs(rows) <= sudden, noise_of(rows, self.own) / self.noise, 1)
            blocks = noise.reshape(n_blocks, BLOCK, *carried.shape).mean(axis=1)
            later = moving_mean(blocks, carried, 2 * horizon / BLOCK)
            means = np.concatenate([means, later], dtype=np.float32)
        factor = 1 / np.sqrt(np.maximum(means, 1))
        return factor.repeat(BLOCK, axis=0)[: len(recent)], means[-1]


def largest_sizes(kinds: np.ndarray, scales: Scales, transform: Transform) -> np.ndarray:
    """A step may be harmless in memory, which restarts move, and in an unknown metric that is as
    smooth, or that has no size to compare the step with.
    """
    is_stock = np.isin(kinds, [RESOURCE, UNKNOWN]) & (scales.step <= transform.least_scale)
    is_doubtful = is_stock | ((kinds == UNKNOWN) & transform.is_nearly_linear)
    return np.where(is_doubtful, constants.NOTABLE_Z, np.inf).astype(np.float32)


def held_of(residual: np.ndarray) -> np.ndarray:
    """The least of each three rows in a row."""
    return np.minimum(np.minimum(residual[:-2], residual[1:-1]), residual[2:])


def noise_of(recent: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The squared deviation, cut so that no outage counts for more than steady noise can.

    The floor gives a series that never moved a noise to compare with.
    """
    squared = np.square(recent / scale)
    return np.minimum(squared, constants.NOISE_CAP, out=squared) + np.float32(constants.LEAST_SCALE)
