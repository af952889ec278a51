"""From the deviations of series to the energy of nodes.

``Maps`` and ``energy`` take arrays or tensors alike: fits use NumPy, and scoring stays on the
network's device.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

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
        relations = Relations.learn(sample, scale) if whiten else None
        return cls(scale, relations, _weight(scale, relations, sample, trust))

    def updated(self, sample: np.ndarray, share: float, trust: np.ndarray | float = 1.0) -> Self:
        """Move ``share`` of the way to a sample that cannot stand alone."""
        shape = sample.shape[1:]
        scale, old = padded(self.scale, shape, np.nan), padded(self.weight, shape, np.nan)
        scale = np.where(np.isnan(scale), _inverse_size(sample), scale)
        relations = self.relations
        if relations is not None:
            factors = padded(relations.factors.reshape(-1, *self.scale.shape), shape, 0)
            relations = replace(relations, factors=factors.reshape(len(factors), -1))
        new = _weight(scale, relations, sample, trust)
        blend = ((1 - share) / old**2 + share / new**2) ** -0.5
        weight = np.where(np.isnan(old), new, np.where(np.isnan(sample).all(axis=0), old, blend))
        return type(self)(scale, relations, weight)


class Maps(NamedTuple):
    """Several views' scale, whitening and weight, multiplied out."""

    direct: Any  # (view, series, 1)
    whitenings: dict[int, tuple[Any, Any]]  # by view: from series to factors, and back

    @classmethod
    def of(cls, views: Sequence[View], convert: Callable[[np.ndarray], Any] = np.asarray) -> Self:
        direct = np.array([(view.scale * view.weight).reshape(-1, 1) for view in views], np.float32)
        whitenings = {}
        for number, view in enumerate(views):
            if view.relations:
                gain, along = view.relations.whitening()
                direct[number] *= gain
                there = along[:, None] * view.relations.factors * view.scale.ravel()
                back = view.relations.factors * view.weight.ravel()
                whitenings[number] = convert(there), convert(back).T
        return cls(convert(direct), whitenings)

    def standardise(self, deviations: Any) -> Any:
        """(view, series, time), with 0 for what is missing -> the same in usual sizes."""
        standard = deviations * self.direct
        for number, (there, back) in self.whitenings.items():
            whitened = standard[number]
            whitened += back @ (there @ deviations[number])
        return standard

    def node_energy(self, deviations: Any, seen: Any, log1p: Callable[[Any], Any]) -> Any:
        """(view, metric, node, time) -> the mean over observed metrics; NaN for a silent node."""
        shape = deviations.shape
        energies = energy(self.standardise(deviations.reshape(shape[0], -1, shape[3])), log1p)
        energies = energies.reshape(shape)
        energies *= seen
        return energies.sum(1) / seen.sum(1)


def energy(standard: Any, log1p: Callable[[Any], Any] = np.log1p) -> Any:
    """The square, bent to a logarithm beyond the knee so that no one series decides alone."""
    squared = standard * standard
    squared *= _KNEE**-2
    bent = log1p(squared)
    bent *= _KNEE**2
    return bent


def _inverse_size(sample: np.ndarray) -> np.ndarray:
    size = statistics.usual_size(sample)
    return (1 / np.where(size > _NEGLIGIBLE, size, 1)).astype(np.float32)


def _weight(
    scale: np.ndarray, relations: Relations | None, sample: np.ndarray, trust: np.ndarray | float
) -> np.ndarray:
    flat = sample.reshape(len(sample), -1)
    unweighted = Maps.of([View(scale, relations, np.ones_like(scale))])
    standard = unweighted.standardise(statistics.zero_if_missing(flat).T[None])[0].T
    standard[np.isnan(flat)] = np.nan
    size = statistics.spiky_size(standard).reshape(scale.shape).clip(_LEAST_SIZE)
    varies = statistics.usual_size(sample) > _NEGLIGIBLE
    return (trust / np.where(varies, size, 1)).astype(np.float32)
