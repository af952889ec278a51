"""From the energy of nodes to one number for each row, at several time scales.

docs/method.md gives the formula and the reason for each term.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skstgcl._panel import statistics
from skstgcl._scoring.averages import Averages
from skstgcl._scoring.signs import Signs

_FAULT_CUSHIONS = [[0.15], [0.3]]
_LEAST_USUAL = 0.05
_LEAST_HIGH = 0.1
_TERMS = np.array(
    [  # level, peak level, error, change, fault, peak fault
        [0.00, 0.16, 0.00, 0.00, 0.03, 0.02],  # instant
        [0.00, 0.00, 0.00, 0.00, 0.18, 0.07],  # fault
        [0.09, 0.05, 0.16, 0.10, 0.00, 0.00],  # unrest
        [-1.0, 1.00, 0.00, 0.00, 0.00, 0.00],  # contrast: the worst nodes against the rest
    ]
)
_SLOW_AVERAGES = Averages(20, 14, 80, 200)  # fault, acute unrest, chronic unrest, contrast
_FAST_AVERAGE = Averages(2)
_ACUTE_CAP = 2.5
_CHRONIC_WEIGHT = 0.25
_CONTRAST_WEIGHT = 0.7


@dataclass(frozen=True)
class Gauge:
    """The usual readings of the whole system (one column), or of each node by itself."""

    by_node: bool
    usual: np.ndarray  # (channel, column)
    high: np.ndarray  # (2, column): what unrest and contrast seldom exceed

    @classmethod
    def learn(cls, signs: Signs, by_node: bool) -> Self:
        channels = _channels(signs, by_node)
        usual = np.array([statistics.quantiles(channel, 0.5)[0] for channel in channels], float)
        usual[:4] = np.where(usual[:4] > 0, usual[:4].clip(_LEAST_USUAL), 0.5)
        terms = cls(by_node, usual, np.empty(0)).terms(channels)
        high = np.array([statistics.quantiles(term, 0.98)[0] for term in terms[2:]])
        return cls(by_node, usual, high.clip(_LEAST_HIGH))

    def terms(self, channels: np.ndarray) -> np.ndarray:
        """(channel, time, column) -> (term, time, column), which is 0 in a usual row."""
        cushion, usual = self._cushioned
        ratios = np.log((channels + cushion) / usual)
        ratios[np.isnan(ratios)] = 0
        return (_TERMS @ ratios.reshape(len(ratios), -1)).reshape(-1, *ratios.shape[1:])

    @cached_property
    def _cushioned(self) -> tuple[np.ndarray, np.ndarray]:
        for_faults = np.broadcast_to(_FAULT_CUSHIONS, self.usual[4:].shape)
        cushion = np.concatenate([self.usual[:4], for_faults], dtype=np.float32)[:, None]
        return cushion, cushion + self.usual[:, None].astype(np.float32)


class Evidence:
    """Higher is more anomalous, and 0 is usual. A shallow copy is a snapshot."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.carried = np.zeros((5, 1, gauge.usual.shape[1]))

    def weigh(self, signs: Signs, follows_gap: bool) -> np.ndarray:
        """(time, column). A row with no data has no evidence."""
        carried = np.zeros_like(self.carried) if follows_gap else self.carried
        channels = _channels(signs, self.gauge.by_node)
        instant, fault, unrest, contrast = self.gauge.terms(channels)
        high_unrest, high_contrast = self.gauge.high
        # The caps let a score fall soon after even the worst incident.
        capped = np.minimum(unrest, _ACUTE_CAP * high_unrest), np.minimum(unrest, high_unrest)
        slow = _SLOW_AVERAGES(np.array([fault, *capped, contrast]), carried[:4])
        lasting_fault, acute, chronic, old_contrast = slow
        excess = np.maximum(contrast - high_contrast - np.maximum(old_contrast, 0), 0)
        fast = _FAST_AVERAGE(excess[None], carried[4:])
        self.carried = np.concatenate([slow[:, -1:], fast[:, -1:]])
        total = instant + lasting_fault + acute + _CHRONIC_WEIGHT * chronic
        total += _CONTRAST_WEIGHT * fast[0]
        total[np.isnan(channels[0])] = 0
        return total


def _channels(signs: Signs, by_node: bool) -> np.ndarray:
    """(channel, time, column): means over the nodes for wide trouble, peaks for local trouble."""
    level, error, change, fault = signs
    if by_node:
        return np.array([level, level, error, change, fault, fault])
    # The mean of 8th powers is a soft maximum. Squaring thrice is far faster than a power.
    powered = np.square(np.square(np.square(level)))
    channels = np.empty((6, len(level), 1))
    by_node_and_time = np.array([sign.T for sign in (level, powered, error, change, fault)])
    channels[:5, :, 0] = statistics.mean_size(by_node_and_time, axis=1)
    channels[1] **= 1 / 8
    channels[5, :, 0] = np.fmax.reduce(fault, axis=1)
    return channels
