"""Series that sat at one non-zero value in training: a limit, a pool size, an idle heap."""

import numpy as np

from skstgcl._panel.baseline import Baseline

_ROWS_TO_SETTLE = 5


class Plateaus:
    """Such a series is normal again once it holds another non-zero value for a few rows.

    One that keeps moving or falls to zero stays anomalous. A shallow copy is a snapshot.
    """

    def __init__(self, baseline: Baseline) -> None:
        self.cells = np.flatnonzero((baseline.spread == 0) & (np.abs(baseline.centre) > 0))
        self.value = np.full(len(self.cells), np.nan)
        self.age = np.zeros(len(self.cells), int)

    def settle(self, observed: np.ndarray, standard: np.ndarray) -> None:
        """Set ``standard`` to 0, in place, wherever a new plateau has settled."""
        if not len(self.cells):
            return
        metric, node = np.divmod(self.cells, observed.shape[2])
        values = np.concatenate([self.value[None], observed[:, metric, node]])
        rows = np.arange(len(values))[:, None]
        held = np.take_along_axis(values, np.maximum.accumulate(rows * ~np.isnan(values)), axis=0)
        began = np.maximum.accumulate(np.where(held[1:] != held[:-1], rows[1:], -self.age))
        age = rows[1:] - began
        row, cell = np.nonzero((age >= _ROWS_TO_SETTLE) & (np.abs(values[1:]) > 0))
        standard[row, metric[cell], node[cell]] = 0
        self.value, self.age = held[-1].copy(), age[-1].copy()
