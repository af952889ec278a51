"""The alarm threshold, and how a lasting rise of the evidence stops being an alarm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_THRESHOLD = 0.02
_MARGIN = 0.18
_MILD = 0.35
_BLOCK = 30
_HORIZONS_REMEMBERED = 4
_RECENT_QUANTILE = 0.75
_STEEPNESS = 10
_HELD_BELOW = 0.1


@dataclass(frozen=True)
class Threshold:
    alarm: float  # evidence above this is an alarm
    ordinary: float  # what a block of rows reaches on an ordinary bad day
    mild: float  # a rise up to this, if it is there from the first row, is soon taken as normal

    @classmethod
    def learn(
        cls, evidence: np.ndarray, is_held_out: np.ndarray, false_alarm_rate: float, doubt: float
    ) -> Self:
        """``doubt`` is 0 for a steady system, and grows as a wandering one's history gets shorter.

        Even held-out rows of such a history lie closer to it than future rows will.
        """
        held_out = evidence[is_held_out] if is_held_out.any() else evidence
        # Incidents in the history inflate a high quantile. An exponential tail through two
        # lower ones ignores them, and serves as a bound.
        median, high = np.quantile(held_out, [0.5, 0.9])
        bound = high + (high - median) * np.log(0.1 / false_alarm_rate) / np.log(5)
        resolves_rate = len(held_out) * false_alarm_rate >= 1
        seen = np.quantile(held_out if resolves_rate else evidence, 1 - false_alarm_rate)
        alarm = max(min(bound, seen) + _MARGIN * np.sqrt(doubt), _LEAST_THRESHOLD)
        ordinary = np.clip(np.quantile(held_out, 0.8), 0, alarm)
        return cls(float(alarm), float(ordinary), _MILD * doubt)


class Habituation:
    """Raises the bar for an alarm by as much as the evidence has been raised for long.

    Evidence that clears the raised bar is left as it is, so severity stays comparable through
    time. The rest is held, in order, under the fixed threshold. A shallow copy is a snapshot.
    """

    def __init__(self, threshold: Threshold, horizon: int) -> None:
        self.threshold = threshold
        self.n_lasting = max(1, round(horizon / _BLOCK))
        self.levels = np.zeros(_HORIZONS_REMEMBERED * self.n_lasting)
        self.n_blocks = 0
        self.pending: list[float] = []
        self.rise = 0.0

    def apply(self, evidence: np.ndarray) -> np.ndarray:
        rise = np.empty_like(evidence)
        start = 0
        while start < len(evidence):
            rows = slice(start, start + _BLOCK - len(self.pending))
            rise[rows] = self.rise
            self.pending = self.pending + evidence[rows].tolist()
            if len(self.pending) == _BLOCK:
                self._close_block()
            start = rows.stop
        alarm, positive = self.threshold.alarm, np.maximum(evidence, 1e-9)
        held = alarm * positive / (positive + np.minimum(rise, _HELD_BELOW))
        # A steep ramp, not a jump, so that rounding cannot make a stream and a batch differ.
        cleared = alarm + _STEEPNESS * (evidence - alarm - rise)
        return np.minimum(evidence, np.maximum(held, cleared))

    def _close_block(self) -> None:
        self.levels = np.concatenate([self.levels[1:], [sorted(self.pending)[_BLOCK // 2]]])
        self.pending = []
        self.n_blocks += 1
        lasting = np.sort(self.levels)[-self.n_lasting]
        # The bar comes down again with the evidence, or it would hide the next incident.
        recent = np.sort(self.levels[-self.n_lasting :])
        lasting = min(lasting, recent[int(_RECENT_QUANTILE * len(recent))])
        so_far = np.sort(self.levels[-self.n_blocks :])
        median = (so_far[len(so_far) // 2] + so_far[(len(so_far) - 1) // 2]) / 2
        from_the_start = min(median, self.threshold.mild)
        self.rise = max(0.0, float(max(lasting, from_the_start)) - self.threshold.ordinary)
