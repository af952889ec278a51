"""The training rows, as the network and its calibration take them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._baseline.transform import State
from skstgcl._validation.clock import chunks

_HELD_OUT_SHARE = 0.2
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class History:
    """Deviations are (time, metric, node), and NaN in the history's own incidents."""

    lasting: np.ndarray
    recent: np.ndarray
    steps: np.ndarray  # from the row before
    seconds: np.ndarray
    n_fitted: int  # the later rows are held out from the network
    n_with_data: int
    scale: np.ndarray  # (metric, node): the usual size of ``recent``
    rows_per_day: int

    @classmethod
    def learn(
        cls,
        baseline: Baseline,
        lasting: np.ndarray,
        steps: np.ndarray,
        seconds: np.ndarray,
        rows_per_day: int,
    ) -> tuple[Self, Baseline]:
        """Also return the baseline with its level where the history left it."""
        recent, state = np.empty_like(lasting), State()
        for rows in chunks(steps, 256):
            level, _, state = baseline.level.apply(lasting[rows], state)
            recent[rows] = lasting[rows] - level
        at_end = replace(baseline.level, start=state["level"], start_anchor=state["anchor"])
        baseline = replace(baseline, level=at_end)

        (with_data,) = np.nonzero(~np.isnan(np.fmax.reduce(recent, axis=(1, 2))))
        n_fitted = int(with_data[-max(1, round(_HELD_OUT_SHARE * len(with_data)))])
        scale = np.maximum(statistics.robust_scale(recent), baseline.transform.least_scale)
        limit = np.maximum(constants.SUDDEN * scale, baseline.transform.least_change)
        n_at_once = max(1, _CELLS_AT_ONCE // recent[:, :, 0].size)
        for first in range(0, recent.shape[2], n_at_once):
            nodes = np.s_[..., first : first + n_at_once]
            recent[nodes][statistics.lasting(np.abs(recent[nodes]) > limit[nodes])] = np.nan
        used = slice(with_data[-1] + 1)
        arrays = lasting[used], recent[used], steps[used], seconds[used]
        scale = statistics.robust_scale(recent, constants.SCALE_QUANTILE)
        scale = np.maximum(scale, baseline.transform.least_scale)
        return cls(*arrays, n_fitted, len(with_data), scale, rows_per_day), baseline
