"""Statistics of each column that skip NaN."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import ndtri

from skstgcl import _constants as constants

SAMPLE_ROWS = 6000


def mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis; 0 where nothing was observed."""
    seen = ~np.isnan(values)
    return np.where(seen, values, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)


def zero_if_missing(values: np.ndarray) -> np.ndarray:
    """``nan_to_num``, at a tenth of the cost. It may return ``values`` itself."""
    is_missing = np.isnan(values)
    return np.where(is_missing, 0, values) if is_missing.any() else values


def quantiles(values: np.ndarray, *levels: float) -> list[np.ndarray]:
    """The nearest observed values along the first axis; 0 where nothing was observed."""
    ordered = np.sort(values, axis=0)  # NaN sorts last
    last = np.maximum((~np.isnan(values)).sum(axis=0, keepdims=True) - 1, 0)
    ranks = (np.rint(level * last).astype(int) for level in levels)
    return [np.nan_to_num(np.take_along_axis(ordered, rank, axis=0)[0]) for rank in ranks]


def median(values: np.ndarray) -> np.ndarray:
    return quantiles(values, 0.5)[0]


def robust_scale(residual: np.ndarray, level: float = 0.75) -> np.ndarray:
    """The standard deviation of a normal residual whose size has the same quantile.

    Unlike the median's, the upper quartile's is not 0 for a count that often repeats its value.
    """
    (size,) = quantiles(np.abs(evenly_spaced(residual)), level)
    return (size / ndtri((1 + level) / 2)).astype(np.float32)


def evenly_spaced(values: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
    """A copy of at most ``most`` rows, to bound the cost of a statistic."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]


def lasting(is_off: np.ndarray) -> np.ndarray:
    """The rows in and beside a stretch in which most rows are off. Short spikes are not."""
    width = constants.INCIDENT_ROWS
    is_mostly_off = uniform_filter1d(is_off.astype(np.float32), width, axis=0) > 0.5
    return maximum_filter1d(is_mostly_off, width, axis=0)


def run_lengths(mask: np.ndarray, carried: np.ndarray | int = 0) -> np.ndarray:
    """For how many rows each cell has been true. ``carried`` is the length before the first."""
    if not mask.any():
        return np.zeros(mask.shape, int)
    rows = np.arange(1, len(mask) + 1).reshape(-1, *[1] * (mask.ndim - 1))
    return rows - np.maximum.accumulate(np.where(mask, -carried, rows), axis=0)


def finished_runs(mask: np.ndarray) -> np.ndarray:
    """Each run's length at its last row, and 0 elsewhere."""
    lengths = run_lengths(mask)
    lengths[:-1] *= ~mask[1:]
    return lengths
