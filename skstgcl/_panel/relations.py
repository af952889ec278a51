"""How series move together, in a form whose cost is linear in their number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from skstgcl._panel import statistics

_MOST_FACTORS = 24
_MOST_ROWS = 4096
_CLIP = 4.0
_RIDGE = 0.2


@dataclass(frozen=True)
class Relations:
    """The leading eigenvectors and eigenvalues of the series' correlation matrix."""

    factors: np.ndarray  # (factor, series)
    variances: np.ndarray
    other_variance: float  # mean of the remaining eigenvalues

    @classmethod
    def learn(cls, deviation: np.ndarray) -> Self:
        sample = unit_columns(deviation.reshape(len(deviation), -1))
        n_factors = min(_MOST_FACTORS, *sample.shape)
        _, singular, factors = randomized_svd(sample, n_factors, n_iter=4, random_state=0)
        variances = singular**2
        n_varying = int(sample.any(axis=0).sum())
        other = max(n_varying - float(variances.sum()), 0) / max(n_varying - n_factors, 1)
        return cls(factors, variances, other)

    def correlations(self, series: np.ndarray) -> np.ndarray:
        """Of the given series with all others, as far as the factors carry them."""
        return (self.factors[:, series].T * self.variances) @ self.factors

    def whiten(self, deviation: np.ndarray) -> np.ndarray:
        """Shrink what series do together, so that what one does alone stands out. No NaN."""
        flat = deviation.reshape(len(deviation), -1)
        other = (self.other_variance + _RIDGE) ** -0.5
        along = (flat @ self.factors.T) * ((self.variances + _RIDGE) ** -0.5 - other)
        return (other * flat + along @ self.factors).reshape(deviation.shape)


def unit_columns(deviation: np.ndarray) -> np.ndarray:
    """A sample of rows, such that the product of two columns is their correlation."""
    sample = statistics.evenly_spaced(deviation, _MOST_ROWS).clip(-_CLIP, _CLIP)
    sample = np.nan_to_num(sample - statistics.mean(sample).astype(np.float32))
    norm = np.linalg.norm(sample, axis=0)
    return sample / np.where(norm > 1e-3, norm, np.inf)
