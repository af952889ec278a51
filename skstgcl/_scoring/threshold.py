"""The alarm threshold, from the upper tail of the history's scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._scoring.evidence import Unrest
from skstgcl._validation.clock import Clock

SHARES = np.logspace(-1, -9, 65)


@dataclass(frozen=True)
class Tail:
    """The evidence that each of ``SHARES`` of the normal rows exceeds."""

    alone: np.ndarray
    twice: np.ndarray  # together with one of the rows just before, as a page takes

    @classmethod
    def learn(cls, evidence: np.ndarray) -> Self:
        earlier = pd.Series(evidence).shift().rolling(constants.INCIDENT_ROWS, min_periods=1).max()
        return cls(_quantiles(evidence), _quantiles(np.fmin(evidence, earlier.to_numpy())))

    def threshold(
        self, rate: float | pd.Timedelta, clock: Clock, unrest: Unrest, n_rows: int
    ) -> float:
        """For a share of the rows, or for one false page in a span of time."""
        if not isinstance(rate, pd.Timedelta):
            return _exceeded_by(rate, self.alone)
        # A history full of trouble must not put obvious faults out of reach.
        most = constants.MOST_THRESHOLD
        seen = min(_exceeded_by(1 / max(clock.rows_in(rate), 1), self.twice), most)
        n_days = n_rows / max(clock.rows_in(pd.Timedelta(days=1)), 1)
        beyond_unrest = float(np.clip(unrest.most, constants.LEAST_THRESHOLD, most))
        threshold = max(seen * _allowance(n_days), beyond_unrest)
        if clock.step is None and n_days < 1 / 4:
            # These may be no time series at all, so flag the oddest rows, as scikit-learn expects.
            return min(threshold, _exceeded_by(2 / n_rows, self.alone))
        return threshold


def _allowance(n_days: float) -> float:
    """A short history has not shown how far normal rows go."""
    return 1 + constants.SHORT_HISTORY / max(n_days, 0.5)


PAST_ANY_THRESHOLD = constants.MOST_THRESHOLD * _allowance(0) + 1e-3


def _quantiles(evidence: np.ndarray) -> np.ndarray:
    """Peaks over threshold, with an exponential tail (Davison and Smith, 1990)."""
    share = constants.TAIL_SHARE
    start = np.quantile(evidence, 1 - share)
    modelled = start + np.maximum(evidence - start, 0).mean() / share * np.log(share / SHARES)
    return np.where(share < SHARES, np.quantile(evidence, 1 - SHARES), modelled)


def _exceeded_by(share: float, quantiles: np.ndarray) -> float:
    return float(np.interp(-np.log(share), -np.log(SHARES), quantiles))
