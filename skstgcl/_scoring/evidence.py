"""From the energy of nodes to one number for each row, at several time scales.

docs/method.md gives the formula and the reason for each term.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from skstgcl._panel import statistics

_FAULT_CUSHIONS = [[0.15], [0.3]]
_LEAST_USUAL = 0.05
_LEAST_HIGH = 0.1
_SPANS = {"fault": 20, "acute": 14, "chronic": 80, "old_contrast": 200, "new_contrast": 2}
_ACUTE_CAP = 2.5
_CHRONIC_WEIGHT = 0.25
_CONTRAST_WEIGHT = 0.7


class Signs(NamedTuple):
    """What each (time, node) shows; NaN where the node is silent."""

    level: np.ndarray  # energy of the distance from the expected level
    error: np.ndarray  # of the network's forecast error
    change: np.ndarray  # of the step from the last row
    fault: np.ndarray  # softplus of InfoNCE's log odds of a fault


class Terms(NamedTuple):
    """Each is (time, column), and 0 in a usual row."""

    instant: np.ndarray
    fault: np.ndarray
    unrest: np.ndarray
    contrast: np.ndarray  # how far the worst nodes stand out from the rest


@dataclass(frozen=True)
class Gauge:
    """The usual readings of the whole system (one column), or of each node by itself."""

    by_node: bool
    usual: np.ndarray  # (channel, column)
    high: np.ndarray  # (2, column): what unrest and contrast seldom exceed

    @classmethod
    def learn(cls, signs: Signs, by_node: bool) -> Self:
        channels = _channels(signs, by_node)
        (usual,) = statistics.quantiles(channels, 0.5)
        usual[:4] = np.where(usual[:4] > 0, usual[:4].clip(_LEAST_USUAL), 0.5)
        terms = _terms(channels, usual)
        (high,) = statistics.quantiles(np.stack([terms.unrest, terms.contrast], axis=1), 0.98)
        return cls(by_node, usual, high.clip(_LEAST_HIGH))


class Evidence:
    """Higher is more anomalous, and 0 is usual. A shallow copy is a snapshot."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.carried = {name: np.zeros((1, gauge.usual.shape[1])) for name in _SPANS}

    def weigh(self, signs: Signs) -> np.ndarray:
        """(time, column). A row with no data has no evidence."""
        carried = {}

        def average(name: str, values: np.ndarray) -> np.ndarray:
            rate = 2 / (_SPANS[name] + 1)
            mean, carried[name] = lfilter([rate], [1, rate - 1], values, 0, self.carried[name])
            return mean

        channels = _channels(signs, self.gauge.by_node)
        instant, fault, unrest, contrast = _terms(channels, self.gauge.usual)
        high_unrest, high_contrast = self.gauge.high
        bar = high_contrast + np.maximum(average("old_contrast", contrast), 0)
        total = (
            instant
            + average("fault", fault)
            # The caps let a score fall soon after even the worst incident.
            + average("acute", np.minimum(unrest, _ACUTE_CAP * high_unrest))
            + average("chronic", np.minimum(unrest, high_unrest)) * _CHRONIC_WEIGHT
            + average("new_contrast", np.maximum(contrast - bar, 0)) * _CONTRAST_WEIGHT
        )
        self.carried = carried
        return np.where(np.isnan(channels[:, 0]), 0.0, total)


def _channels(signs: Signs, by_node: bool) -> np.ndarray:
    """(time, channel, column): means over the nodes for wide trouble, peaks for local trouble."""
    level, error, change, fault = signs
    if by_node:
        return np.stack([level, level, error, change, fault, fault], axis=1)
    # The mean of 8th powers is a soft maximum. Squaring thrice is far faster than a power.
    peak_level = _mean(np.square(np.square(np.square(level, dtype=np.float64)))) ** (1 / 8)
    peak_fault = np.fmax.reduce(fault, axis=1)
    pooled = [_mean(level), peak_level, _mean(error), _mean(change), _mean(fault), peak_fault]
    return np.stack(pooled, axis=1)[:, :, None]


def _terms(channels: np.ndarray, usual: np.ndarray) -> Terms:
    cushion = np.concatenate([usual[:4], np.broadcast_to(_FAULT_CUSHIONS, usual[4:].shape)])
    ratios = np.nan_to_num(np.log((channels + cushion) / (usual + cushion)))
    level, peak_level, error, change, fault, peak_fault = ratios.swapaxes(0, 1)
    return Terms(
        instant=0.16 * peak_level + 0.03 * fault + 0.02 * peak_fault,
        fault=0.18 * fault + 0.07 * peak_fault,
        unrest=0.09 * level + 0.05 * peak_level + 0.16 * error + 0.10 * change,
        contrast=peak_level - level,
    )


def _mean(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.fmax(values, 0).sum(axis=1) / (values >= 0).sum(axis=1)
