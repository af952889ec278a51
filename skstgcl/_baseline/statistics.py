"""Statistics of each column. Most skip NaN."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from skstgcl._arrays import Array, beside, may_hold, namespace, running_max, to_host

SAMPLE_ROWS = 6000
_CELLS_AT_ONCE = (1_000_000, 16_000_000)  # on the CPU and on a GPU


def mean(values: Array) -> Array:
    """Along the first axis; 0 where nothing was observed."""
    seen = values == values
    return namespace(values).where(seen, values, 0).sum(axis=0) / seen.sum(axis=0).clip(1)


def has_data(values: Array, axis: int | tuple[int, ...]) -> np.ndarray:
    return to_host((values == values).any(axis=axis))


def zero_if_missing(values: Array) -> Array:
    """``nan_to_num``, at a tenth of the cost. It may return ``values`` itself."""
    is_missing = values != values
    return namespace(values).where(is_missing, 0, values) if may_hold(is_missing) else values


def quantiles(values: Array, *levels: float) -> list[Array]:
    """The nearest observed values along the first axis; 0 where nothing was observed."""
    xp = namespace(values)
    ordered = xp.sort(values, axis=0)  # NaN sorts last
    last = xp.astype((values == values).sum(axis=0, keepdims=True) - 1, xp.float64).clip(0)
    ranks = (xp.astype(xp.round(level * last), xp.int64) for level in levels)
    return [xp.nan_to_num(xp.take_along_axis(ordered, rank, axis=0)[0]) for rank in ranks]


def median(values: Array) -> Array:
    return quantiles(values, 0.5)[0]


def robust_scale(residual: Array, level: float = 0.75) -> np.ndarray:
    """The standard deviation of a normal residual whose size has the same quantile.

    Unlike the median's, the upper quartile's is not 0 for a count that often repeats its value.
    """
    (size,) = to_host(quantiles(abs(evenly_spaced(residual)), level))
    return (size / ndtri((1 + level) / 2)).astype(np.float32)


def evenly_spaced(values: Array, most: int = SAMPLE_ROWS) -> Array:
    """A copy of at most ``most`` rows, to bound the cost of a statistic."""
    rows = np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)
    return values[beside(values, rows)]


def some_nodes(values: Array) -> Iterator[slice]:
    """Parts of the last axis, to bound the memory that a statistic takes."""
    n_rows, n_metrics, n_nodes = values.shape
    n_at_once = max(1, _CELLS_AT_ONCE[namespace(values) is not np] // (n_rows * n_metrics))
    return (slice(first, first + n_at_once) for first in range(0, n_nodes, n_at_once))


def moving_mean(values: Array, carried: Array, span: float) -> Array:
    """The exponential mean after each row, in double precision. ``values`` has no NaN.

    A prefix scan (Hillis and Steele, 1986) takes a few passes on any device, and no loop over rows.
    """
    xp, rate = namespace(values), 2 / (span + 1)
    means = xp.astype(values, xp.float64)
    means *= rate
    means[0] += (1 - rate) * xp.astype(carried, xp.float64)
    reach = 1
    while reach < len(means) and (weight := (1 - rate) ** reach) > 1e-16:
        means[reach:] += weight * means[:-reach]
        reach *= 2
    return means


def lasting(is_off: Array, width: int) -> Array:
    """The rows in and beside a stretch of an odd width in which most rows are off."""
    return _count_around(2 * _count_around(is_off, width) > width, width) > 0


def run_lengths(mask: Array, carried: Array | int = 0) -> Array:
    """For how many rows each cell has been true. ``carried`` is the length before the first."""
    xp = namespace(mask)
    if not may_hold(mask):
        return np.zeros(mask.shape, int)
    rows = xp.arange(1, len(mask) + 1, device=mask.device).reshape(-1, *[1] * (mask.ndim - 1))
    return rows - running_max(xp.where(mask, -carried, rows))


def finished_runs(mask: Array) -> Array:
    """Each run's length at its last row, and 0 elsewhere."""
    lengths = run_lengths(mask)
    lengths[:-1] *= ~mask[1:]
    return lengths


def _count_around(mask: Array, width: int) -> Array:
    """In the rows that centre on each, mirrored at the ends."""
    xp, rows = namespace(mask), np.pad(np.arange(len(mask)), width // 2, mode="symmetric")
    totals = xp.cumulative_sum(
        mask[beside(mask, rows)], axis=0, dtype=xp.int32, include_initial=True
    )
    return totals[width:] - totals[:-width]
