"""From the deviations of series to the energy of nodes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.relations import Relations
from skstgcl._panel.schema import padded

_KNEE = 3.0
_LEAST_SIZE = 0.3
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class View:
    """Calibrates one kind of deviation for each series. Arrays end in (metric, node)."""

    scale: np.ndarray
    relations: Relations | None
    weight: np.ndarray

    @classmethod
    def learn(cls, sample: np.ndarray, whiten: bool, trust: np.ndarray | float = 1.0) -> Self:
        scale = _inverse_size(sample)
        relations = Relations.learn(sample * scale) if whiten else None
        return cls(
            scale, relations, _weight(cls(scale, relations, np.ones_like(scale)), sample, trust)
        )

    def updated(self, sample: np.ndarray, share: float, trust: np.ndarray | float = 1.0) -> Self:
        """Move ``share`` of the way to a sample that cannot stand alone."""
        shape = sample.shape[1:]
        scale, old = padded(self.scale, shape, np.nan), padded(self.weight, shape, np.nan)
        scale = np.where(np.isnan(scale), _inverse_size(sample), scale)
        relations = self.relations
        if relations is not None:
            factors = padded(relations.factors.reshape(-1, *self.scale.shape), shape, 0)
            relations = replace(relations, factors=factors.reshape(len(factors), -1))
        new = _weight(type(self)(scale, relations, np.ones_like(scale)), sample, trust)
        blend = ((1 - share) / old**2 + share / new**2) ** -0.5
        weight = np.where(np.isnan(old), new, np.where(np.isnan(sample).all(axis=0), old, blend))
        return type(self)(scale, relations, weight)

    def standardise(self, deviation: np.ndarray) -> np.ndarray:
        """In usual sizes; NaN stays NaN."""
        standard = deviation * self.scale
        if self.relations is not None:
            is_missing = np.isnan(standard)
            standard[is_missing] = 0
            standard = self.relations.whiten(standard)
            standard[is_missing] = np.nan
        return standard * self.weight

    def node_energy(self, deviation: np.ndarray) -> np.ndarray:
        """(time, node): the mean over a node's observed metrics; NaN for a silent node."""
        energies = energy(self.standardise(deviation))
        with np.errstate(invalid="ignore"):
            return np.fmax(energies, 0).sum(axis=1) / (energies >= 0).sum(axis=1, dtype=np.float32)


def energy(standard: np.ndarray) -> np.ndarray:
    """The square, bent to a logarithm beyond the knee so that no one series decides alone."""
    return _KNEE**2 * np.log(1 + np.square(standard / _KNEE))


def _inverse_size(sample: np.ndarray) -> np.ndarray:
    size = statistics.usual_size(sample)
    return (1 / np.where(size > _NEGLIGIBLE, size, 1)).astype(np.float32)


def _weight(unweighted: View, sample: np.ndarray, trust: np.ndarray | float) -> np.ndarray:
    size = statistics.spiky_size(unweighted.standardise(sample)).clip(_LEAST_SIZE)
    varies = statistics.usual_size(sample) > _NEGLIGIBLE
    return (trust / np.where(varies, size, 1)).astype(np.float32)
