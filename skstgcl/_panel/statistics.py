"""Statistics of each column that skip NaN."""

import numpy as np


def mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis; 0 where nothing was observed."""
    total = values.sum(axis=0)
    if not np.isnan(total).any():
        return total / np.int64(max(len(values), 1))
    seen = ~np.isnan(values)
    return np.where(seen, values, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)


def mean_size(sizes: np.ndarray, axis: int) -> np.ndarray:
    """The mean of values that are not negative; NaN where nothing was observed."""
    total = sizes.sum(axis)
    if not np.isnan(total).any():
        return total / sizes.shape[axis]
    with np.errstate(invalid="ignore"):
        return np.fmax(sizes, 0).sum(axis) / (sizes >= 0).sum(axis, dtype=sizes.dtype)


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


def usual_size(values: np.ndarray) -> np.ndarray:
    """Root mean square."""
    return np.sqrt(mean(values**2))


def spiky_size(values: np.ndarray) -> np.ndarray:
    """``usual_size``, raised so far that a spiky series' own spikes are ordinary."""
    tail, rare = quantiles(np.abs(values), 0.995, 0.999)
    return np.maximum.reduce([usual_size(values), tail / 3, rare / 4])


def wander(deviation: np.ndarray) -> np.ndarray:
    """How much of a deviation is left 30 rows later: 0 for noise, up to 0.95 for memory use."""
    lag = min(30, len(deviation) // 2)
    rows = evenly_spaced(np.arange(lag, len(deviation)), 4096)
    return slope(deviation[rows].clip(-4, 4), deviation[rows - lag].clip(-4, 4)).clip(max=0.95)


def slope(target: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """Least squares through the origin, within 0 and 1."""
    product = target * predictor
    energy = mean(np.where(np.isnan(product), np.nan, predictor**2))
    return np.clip(mean(product) / np.maximum(energy, 1e-12), 0, 1)


def evenly_spaced(values: np.ndarray, most: int) -> np.ndarray:
    """A copy of at most ``most`` rows, to bound the cost of a statistic."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]
