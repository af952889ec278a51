"""From the energy of nodes to one number for each row, at several time scales."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from skstgcl._panel import statistics

_PEAK_POWER = 8
_SPANS = (16, 14, 80)
"""Rows over which the fault odds, acute unrest and chronic unrest are averaged."""

_ACUTE_CAP = 2.5
_CHRONIC_WEIGHT = 0.25
_LEAST_USUAL = 0.05


class Signs(NamedTuple):
    """What each (time, node) shows; NaN where the node is silent."""

    level: np.ndarray  # energy of the distance from the expected level
    error: np.ndarray  # of the network's forecast error
    change: np.ndarray  # of the step from the last row
    fault: np.ndarray  # softplus of InfoNCE's log odds of a fault


@dataclass(frozen=True)
class Gauge:
    """The usual readings of the whole system (one column), or of each node by itself."""

    by_node: bool
    usual: np.ndarray  # (channel, column)
    high_unrest: np.ndarray

    @classmethod
    def learn(cls, signs: Signs, by_node: bool) -> Self:
        channels = _channels(signs, by_node)
        (usual,) = statistics.quantiles(channels, 0.5)
        usual[:4] = np.where(usual[:4] > 0, usual[:4].clip(_LEAST_USUAL), 0.5)
        (high,) = statistics.quantiles(_terms(channels, usual)[2], 0.98)
        return cls(by_node, usual, high.clip(0.1))


class Evidence:
    """Higher is more anomalous, and 0 is usual. A shallow copy is a snapshot."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.carried = np.zeros((len(_SPANS), 1, gauge.usual.shape[1]))

    def weigh(self, signs: Signs) -> np.ndarray:
        """(time, column). A row with no data has no evidence."""
        channels = _channels(signs, self.gauge.by_node)
        total, fault, unrest = _terms(channels, self.gauge.usual)
        # The caps let a score fall soon after even the worst incident.
        acute = np.minimum(unrest, _ACUTE_CAP * self.gauge.high_unrest)
        chronic = _CHRONIC_WEIGHT * np.minimum(unrest, self.gauge.high_unrest)
        carried = []
        for term, span, before in zip((fault, acute, chronic), _SPANS, self.carried, strict=True):
            rate = 2 / (span + 1)
            average, after = lfilter([rate], [1, rate - 1], term, axis=0, zi=before)
            total = total + average
            carried.append(after)
        self.carried = np.stack(carried)
        return np.where(np.isnan(channels[:, 0]), 0.0, total)


def _channels(signs: Signs, by_node: bool) -> np.ndarray:
    """(time, channel, column): means over the nodes for wide trouble, peaks for local trouble."""
    level, error, change, fault = signs
    if by_node:
        return np.stack([level, level, error, change, fault, fault], axis=1)
    peak_level = _mean(level.astype(np.float64) ** _PEAK_POWER) ** (1 / _PEAK_POWER)
    peak_fault = np.fmax.reduce(fault, axis=1)
    pooled = [_mean(level), peak_level, _mean(error), _mean(change), _mean(fault), peak_fault]
    return np.stack(pooled, axis=1)[:, :, None]


def _terms(channels: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The peak, which counts at once, and the fault odds and unrest, which are averaged."""
    cushion = np.concatenate([usual[:4], np.broadcast_to([[0.15], [0.3]], usual[4:].shape)])
    ratios = np.nan_to_num(np.log((channels + cushion) / (usual + cushion)))
    level, peak_level, error, change, fault, peak_fault = ratios.swapaxes(0, 1)
    return (
        0.16 * peak_level + 0.03 * fault + 0.02 * peak_fault,
        0.14 * fault + 0.05 * peak_fault,
        0.09 * level + 0.05 * peak_level + 0.16 * error + 0.10 * change,
    )


def _mean(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.fmax(values, 0).sum(axis=1) / (values >= 0).sum(axis=1)
