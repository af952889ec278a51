"""Made-up faults, which the network learns to see through."""

import numpy as np

_LOG_SIZES = np.log(2.0), np.log(12.0)


def draw_faults(n_faults: int, n_metrics: int, rng: np.random.Generator) -> np.ndarray:
    """(fault, metric): how far each moves a service's series, in usual scales."""
    is_hit = rng.random((n_faults, n_metrics)) < 0.3
    is_hit[np.arange(n_faults), rng.integers(n_metrics, size=n_faults)] = True
    size = np.exp(rng.uniform(*_LOG_SIZES, (n_faults, 1))) * rng.choice([-1, 1], (n_faults, 1))
    return (is_hit * size).astype(np.float32)
