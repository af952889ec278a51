"""A stand-in for the history: noise with the saved sizes, autocorrelations and correlations."""

import numpy as np

from skstgcl._baseline.transform import Transform
from skstgcl._migration.format_1.baseline import on_log_scale, spread_through_day
from skstgcl._migration.format_1.series import WANDER_LAG, SavedSeries

_MOST_CELLS = 5_000_000
_ROWS = (400, 2000)
_ROWS_PER_SPIKE = 400
_SPIKE = 3.5  # format 1 took a spike for three to four times a series' size


def draw_deviations(
    series: SavedSeries, transform: Transform, rng: np.random.Generator
) -> np.ndarray:
    """(time, metric, node), on the log scale."""
    n_rows = int(np.clip(_MOST_CELLS // series.spread.size, *_ROWS))
    deviations = _noise(series, n_rows, rng)
    deviations *= spread_through_day(series, transform, n_rows)
    heights = on_log_scale(_SPIKE * series.step * series.spikiness, series, transform)
    rows = rng.integers(n_rows, size=(n_rows // _ROWS_PER_SPIKE, *heights.shape))
    usual = np.take_along_axis(deviations, rows, 0)
    np.put_along_axis(deviations, rows, usual + heights * series.has_spikes, 0)
    deviations[:, np.isnan(transform.knee)] = np.nan
    return deviations


def _noise(series: SavedSeries, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """In spreads: white noise on a first-order autoregression."""
    spread = np.where(series.spread > 0, series.spread, np.inf)
    next_row = np.clip(1 - (series.step / spread) ** 2 / 2, 1e-3, 1)
    wander = np.clip(series.wander, next_row**WANDER_LAG, next_row**2)
    memory = (wander / next_row) ** (1 / (WANDER_LAG - 1))
    slow_share = np.minimum(next_row / memory, 1)

    shape = (n_rows, *spread.shape)
    slow = _correlated(series.loadings, n_rows, rng).reshape(shape)
    slow *= np.sqrt(1 - memory**2)  # it starts near 0, as the level does
    for row in range(1, n_rows):
        slow[row] += memory * slow[row - 1]
    slow *= np.sqrt(slow_share)
    slow += np.sqrt(1 - slow_share) * _correlated(series.step_loadings, n_rows, rng).reshape(shape)
    return slow


def _correlated(loadings: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    own_share = (1 - np.square(loadings).sum(axis=1)).clip(0)
    shared = rng.standard_normal((n_rows, loadings.shape[1]), np.float32) @ loadings.T
    own = rng.standard_normal(shared.shape, np.float32) * np.sqrt(own_share)
    return shared + own
