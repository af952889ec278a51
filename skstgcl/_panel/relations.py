"""How series move together, in a form whose cost is linear in their number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from skstgcl._panel import statistics

_MOST_FACTORS = 24
SAMPLE_ROWS = 4096
_CLIP = 4.0
_RIDGE = 0.2


@dataclass(frozen=True)
class Relations:
    """The leading eigenvectors and eigenvalues of the series' correlation matrix."""

    factors: np.ndarray  # (factor, series)
    variances: np.ndarray
    other_variance: float  # mean of the remaining eigenvalues

    @classmethod
    def learn(cls, deviation: np.ndarray, scale: np.ndarray | float = 1.0) -> Self:
        sample = unit_columns(deviation, scale).reshape(-1, deviation[0].size)
        n_factors = min(_MOST_FACTORS, *sample.shape)
        _, singular, factors = randomized_svd(sample, n_factors, n_iter=4, random_state=0)
        variances = singular**2
        n_varying = int(sample.any(axis=0).sum())
        other = max(n_varying - float(variances.sum()), 0) / max(n_varying - n_factors, 1)
        return cls(factors, variances, other)

    def correlations(self, series: np.ndarray) -> np.ndarray:
        """Of the given series with all others, as far as the factors carry them."""
        return (self.factors[:, series].T * self.variances) @ self.factors

    def whitening(self) -> tuple[float, np.ndarray]:
        """A gain for every series, and what to add to it along each factor.

        They shrink what series do together, so that what one does alone stands out.
        """
        other = (self.other_variance + _RIDGE) ** -0.5
        return other, (self.variances + _RIDGE) ** -0.5 - other


def unit_columns(deviation: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
    """A sample of rows, such that the product of two columns is their correlation."""
    sample = statistics.evenly_spaced(deviation, SAMPLE_ROWS)
    sample *= scale
    sample.clip(-_CLIP, _CLIP, out=sample)
    sample -= statistics.mean(sample).astype(np.float32)
    sample = statistics.zero_if_missing(sample)
    norm = np.sqrt(np.einsum("t...,t...->...", sample, sample))
    sample /= np.where(norm > 1e-3, norm, np.inf)
    return sample
