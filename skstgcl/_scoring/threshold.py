"""The alarm threshold, and how a lasting rise of the evidence stops being an alarm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_THRESHOLD = 0.02
_BLOCK = 30
_HORIZONS_REMEMBERED = 4
_MILD = 0.6
_STEEPNESS = 10


@dataclass(frozen=True)
class Threshold:
    alarm: float  # evidence above this is an alarm
    ordinary: float  # what a block of rows reaches on an ordinary bad day

    @classmethod
    def learn(cls, evidence: np.ndarray, is_held_out: np.ndarray, false_alarm_rate: float) -> Self:
        held_out = evidence[is_held_out] if is_held_out.any() else evidence
        # Incidents in the history inflate a high quantile. An exponential tail through two
        # lower ones ignores them, and serves as a bound.
        median, high = np.quantile(held_out, [0.5, 0.9])
        bound = high + (high - median) * np.log(0.1 / false_alarm_rate) / np.log(5)
        resolves_rate = len(held_out) * false_alarm_rate >= 1
        seen = np.quantile(held_out if resolves_rate else evidence, 1 - false_alarm_rate)
        alarm = max(min(bound, seen), _LEAST_THRESHOLD)
        return cls(float(alarm), float(np.clip(np.quantile(held_out, 0.8), 0, alarm)))


class Habituation:
    """Raises the bar for an alarm by as much as the evidence has been raised for long.

    Evidence that clears the raised bar is left as it is, so severity stays comparable through
    time. The rest is scaled to lie under the fixed threshold. A shallow copy is a snapshot.
    """

    def __init__(self, threshold: Threshold, horizon: int) -> None:
        self.threshold = threshold
        self.n_lasting = max(1, round(horizon / _BLOCK))
        self.levels = np.zeros(_HORIZONS_REMEMBERED * self.n_lasting)
        self.n_blocks = 0
        self.pending = np.empty(0)
        self.rise = 0.0

    def apply(self, evidence: np.ndarray) -> np.ndarray:
        rise = np.empty_like(evidence)
        start = 0
        while start < len(evidence):
            rows = slice(start, start + _BLOCK - len(self.pending))
            rise[rows] = self.rise
            self.pending = np.concatenate([self.pending, evidence[rows]])
            if len(self.pending) == _BLOCK:
                self._close_block()
            start = rows.stop
        alarm = self.threshold.alarm
        bar = alarm + rise
        steep = np.minimum(evidence, alarm + _STEEPNESS * (evidence - bar))
        return np.where(evidence > bar, steep, evidence * (alarm / bar))

    def _close_block(self) -> None:
        level = float(np.sort(self.pending)[_BLOCK // 2])
        self.pending = np.empty(0)
        self.levels = np.append(self.levels[1:], level)
        self.n_blocks += 1
        lasting = np.sort(self.levels)[-self.n_lasting]
        from_the_start = min(float(np.median(self.levels[-self.n_blocks :])), _MILD)
        self.rise = max(0.0, max(lasting, from_the_start) - self.threshold.ordinary)
