"""From the deviations of series to the energy of nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.relations import Relations

_KNEE = 3.0
_TAIL_SHARE = 1 / 3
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
        size = statistics.usual_size(sample)
        varies = size > _NEGLIGIBLE
        scale = (1 / np.where(varies, size, 1)).astype(np.float32)
        relations = Relations.learn(sample * scale) if whiten else None
        plain = cls(scale, relations, np.ones_like(scale)).standardise(sample)
        size = statistics.usual_size(plain, _TAIL_SHARE).clip(_LEAST_SIZE)
        return cls(scale, relations, (trust / np.where(varies, size, 1)).astype(np.float32))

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


def trust_in_level(deviation: np.ndarray) -> np.ndarray:
    """Low for a series that wanders, such as memory: its history shows few of its levels."""
    lag = min(30, len(deviation) - 1)
    rows = statistics.evenly_spaced(np.arange(lag, len(deviation)), 4096)
    now, before = deviation[rows].clip(-4, 4), deviation[rows - lag].clip(-4, 4)
    return 1 - statistics.slope(now, before).clip(max=0.95)
