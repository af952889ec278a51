"""A stand-in for the history: noise with the saved sizes, autocorrelations and correlations."""

import numpy as np

from skstgcl._migration.series import WANDER_LAG, SavedSeries

_MOST_CELLS = 5_000_000
_ROWS = (400, 2000)


def draw_deviations(series: SavedSeries, rng: np.random.Generator) -> np.ndarray:
    """(time, metric, node), in spreads: white noise on a first-order autoregression."""
    n_rows = int(np.clip(_MOST_CELLS // series.spread.size, *_ROWS))
    spread = np.where(series.spread > 0, series.spread, np.inf)
    next_row = np.clip(1 - (series.step / spread) ** 2 / 2, 1e-3, 1)
    wander = np.clip(series.wander, next_row**WANDER_LAG, next_row**2)
    memory = (wander / next_row) ** (1 / (WANDER_LAG - 1))
    slow_share = np.minimum(next_row / memory, 1)

    slow = _correlated(series, n_rows, rng)
    slow[1:] *= np.sqrt(1 - memory**2)
    for row in range(1, n_rows):
        slow[row] += memory * slow[row - 1]
    slow *= np.sqrt(slow_share)
    slow += np.sqrt(1 - slow_share) * _correlated(series, n_rows, rng)
    return slow


def _correlated(series: SavedSeries, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    loadings = series.loadings.astype(np.float32)
    own_share = (1 - np.square(loadings).sum(axis=1)).clip(0)
    shared = rng.standard_normal((n_rows, loadings.shape[1]), np.float32) @ loadings.T
    own = rng.standard_normal(shared.shape, np.float32) * np.sqrt(own_share)
    return (shared + own).reshape(n_rows, *series.spread.shape)
