"""Running totals of how each series behaved in a span, in memory that does not grow with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl._panel import statistics
from skstgcl._scoring.run import Piece
from skstgcl._scoring.views import energy

_CALM_ROWS = 10
_DEVIATING = 3.0
NEVER = np.iinfo(np.int64).min


def recent_calm(before: np.ndarray, piece: Piece, is_calm: np.ndarray) -> np.ndarray:
    """The last deviations that raised no alarm; ``is_calm`` covers the piece's first rows."""
    latest = piece.deviation[np.flatnonzero(is_calm)[-_CALM_ROWS:]]
    return latest if piece.follows_gap else np.concatenate([before, latest])[-_CALM_ROWS:]


@dataclass(frozen=True)
class Tally:
    """Arrays are (metric, node). A stamp is any increasing integer that the caller gives a row."""

    reference: np.ndarray  # the deviation just before the span; NaN if there was no data
    count: np.ndarray
    bent_total: np.ndarray
    square_total: np.ndarray
    deviating_since: np.ndarray  # stamp, or NEVER if the latest value is in order
    peak: np.ndarray  # the largest departure from the reference
    onset: np.ndarray  # stamp at which the run of deviating rows around the peak began
    observed: np.ndarray  # at the peak, as are the next two
    expected: np.ndarray
    deviation: np.ndarray

    @classmethod
    def after(cls, calm: np.ndarray) -> Self:
        """Begin a span. Measuring from the rows before it discounts what was already off."""
        shape = calm.shape[1:]
        zero, unknown, never = np.zeros(shape), np.full(shape, np.nan), np.full(shape, NEVER)
        reference = unknown
        if len(calm):
            (median,) = statistics.quantiles(calm, 0.5)
            reference = np.where(np.isnan(calm).all(axis=0), np.nan, median)
        return cls(reference, zero, zero, zero, never, zero - 1, never, unknown, unknown, unknown)

    def add(self, piece: Piece, rows: slice, stamps: np.ndarray, scale: np.ndarray) -> Self:
        """Take in ``rows`` of a piece, whose ``stamps`` cover all its rows."""
        deviation = piece.deviation[rows]
        is_seen = ~np.isnan(deviation)
        departure = np.nan_to_num(np.abs(deviation - np.nan_to_num(self.reference)) * scale)

        # A run of deviating rows begins at its first, and only an observed calm row ends it.
        number = np.arange(len(deviation))[:, None, None]
        is_off = departure > _DEVIATING
        last_calm = np.maximum.accumulate(np.where(is_seen & ~is_off, number, -1))

        def run_start(row: np.ndarray) -> np.ndarray:
            calm = np.take_along_axis(last_calm, row, 0)[0]
            in_run = is_off & (number > calm) & (number <= row)
            start = np.where(in_run.any(axis=0), stamps[rows][in_run.argmax(axis=0)], NEVER)
            continues = (calm < 0) & (self.deviating_since != NEVER)
            return np.where(continues, self.deviating_since, start)

        top = np.where(is_seen, departure, -1).argmax(axis=0, keepdims=True)

        def at_top(values: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, top, 0)[0]

        is_higher = at_top(is_seen) & (at_top(departure) > self.peak)
        return type(self)(
            self.reference,
            self.count + is_seen.sum(axis=0),
            self.bent_total + energy(departure).sum(axis=0),
            self.square_total + np.square(departure).sum(axis=0),
            run_start(np.full_like(top, len(deviation) - 1)),
            np.where(is_higher, at_top(departure), self.peak),
            np.where(is_higher, run_start(top), self.onset),
            np.where(is_higher, at_top(piece.observed[rows]), self.observed),
            np.where(is_higher, at_top(piece.expected[rows]), self.expected),
            np.where(is_higher, at_top(deviation), self.deviation),
        )

    def strength(self) -> np.ndarray:
        """How wrong each series was: one term rewards lasting, the other a high peak."""
        count = self.count.clip(1)
        return self.bent_total / count + energy(np.sqrt(self.square_total / count))
