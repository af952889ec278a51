"""The alarm threshold, and the bar for the evidence of all series together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._scoring.evidence import evidence_at
from skstgcl._validation.clock import Clock

SHARES = np.logspace(-1, -9, 65)
_WEEK = pd.Timedelta(days=7)
_DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Tail:
    quantiles: np.ndarray  # the evidence that each of ``SHARES`` of the normal rows exceeds
    weight: float  # of the joint evidence: what it passes once a week then counts as one bar

    @classmethod
    def learn(
        cls, joint: np.ndarray, alone: np.ndarray, most_unrest: float, n_days: float, clock: Clock
    ) -> Self:
        """From each row's evidence of all series together, and of its one most harmful series."""
        # An incident takes a second flagged row.
        earlier = pd.Series(joint).shift().rolling(constants.INCIDENT_ROWS, min_periods=1).max()
        twice = _quantiles(np.fmin(joint, earlier.to_numpy()))
        seen = _exceeded_by(1 / max(clock.rows_in(_WEEK), 1), twice)
        # A history full of trouble must not put obvious faults out of reach.
        seen, most_unrest = (min(bar, constants.MOST_JOINT_BAR) for bar in (seen, most_unrest))
        seen *= float(allowance(n_days))
        least = evidence_at(1)
        bar = least + constants.BAR_MARGIN * (max(seen, most_unrest, least) - least)
        weight = least / bar
        return cls(_quantiles(np.maximum(weight * joint, alone)), weight)

    def threshold(self, rate: float | pd.Timedelta, clock: Clock, n_rows: int) -> float:
        """For a share of the rows, or for one false incident in a span of time."""
        if not isinstance(rate, pd.Timedelta):
            return _exceeded_by(rate, self.quantiles)
        threshold = evidence_at((rate / _WEEK) ** constants.RATE_POWER)
        if clock.step is None and clock.minutes_in(n_rows) < _DAY_MINUTES / 4:
            # These may be no time series at all, so flag the oddest rows, as scikit-learn expects.
            return min(threshold, _exceeded_by(2 / n_rows, self.quantiles))
        return threshold


def allowance(n_days: float | np.ndarray) -> np.ndarray:
    """A short history has not shown how far normal rows go."""
    return 1 + constants.SHORT_HISTORY / np.maximum(n_days, 0.5)


def _quantiles(evidence: np.ndarray) -> np.ndarray:
    """Peaks over threshold, with an exponential tail (Davison and Smith, 1990)."""
    share = constants.TAIL_SHARE
    start = np.quantile(evidence, 1 - share)
    modelled = start + np.maximum(evidence - start, 0).mean() / share * np.log(share / SHARES)
    return np.where(share < SHARES, np.quantile(evidence, 1 - SHARES), modelled)


def _exceeded_by(share: float, quantiles: np.ndarray) -> float:
    return float(np.interp(-np.log(share), -np.log(SHARES), quantiles))
