"""From residuals to evidence against each service, and to one number for the system.

docs/method.md gives the formulas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from skstgcl import _constants as constants
from skstgcl._baseline.transform import State


@dataclass(frozen=True)
class Unrest:
    """Trouble that is mild but wide or long raises the score, by a bounded amount."""

    usual: float
    cap: float

    @property
    def most(self) -> float:
        return constants.UNREST_WEIGHT * float(np.log((self.cap / self.usual + 1) / 2))

    def apply(self, unrest: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        ratio = np.where(np.isnan(unrest), 1, np.minimum(unrest, self.cap) / self.usual)
        mean = moving_mean(ratio, state.get("mean", np.ones(())), constants.UNREST_ROWS)
        return constants.UNREST_WEIGHT * np.log((mean + 1) / 2), {"mean": np.asarray(mean[-1])}


def surprise(size: np.ndarray) -> np.ndarray:
    """Minus the log density of Student's t, up to its constants. Far out it is the log of the
    tail probability, so that a sum of them is Fisher's combination.
    """
    squared = np.square(size)
    squared *= 1 / constants.DEGREES
    squared += 1
    return np.log(squared, out=squared)


def service_evidence(surprises: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray, State]:
    """(time, channel, node) -> the (time, node) evidence, and the mean surprise of the last rows.

    The weighted geometric mean of the two grows as a fault lasts, and falls as soon as it ends.
    """
    now = surprises.sum(axis=1, dtype=float)
    mean = moving_mean(now, state.get("mean", np.zeros(now.shape[1])), constants.PERSISTENCE_ROWS)
    ratio = (mean / np.maximum(now, 1e-9)).astype(np.float32)
    return now * ratio**constants.PERSISTENCE_POWER, mean, {"mean": mean[-1]}


def system_evidence(services: np.ndarray, unrest: np.ndarray) -> np.ndarray:
    return np.log1p(services.max(axis=1)) + unrest


def unrest_of(own: np.ndarray, step: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Each row's mean surprise at all deviations and steps, large or not. NaN without data."""
    total = surprise(own).sum(axis=(1, 2)) + constants.STEP_WEIGHT * surprise(step).sum(axis=(1, 2))
    count = np.count_nonzero(recent == recent, axis=(1, 2))
    return total / np.where(count > 0, count, np.nan)


def moving_mean(values: np.ndarray, carried: np.ndarray, span: float) -> np.ndarray:
    rate = 2 / (span + 1)
    return lfilter([rate], [1, rate - 1], values, axis=0, zi=(1 - rate) * carried[None])[0]
