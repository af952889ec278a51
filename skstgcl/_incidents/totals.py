"""Running totals of how each series behaved in a span, in memory that does not grow with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._scoring.chain import SILENT
from skstgcl._scoring.chunk import Chunk
from skstgcl._validation.names import Name

NEVER = np.iinfo(np.int64).min
_KEEP = 1 - 2 / (constants.UNREST_ROWS + 1)


def surprise_before(before: np.ndarray, chunk: Chunk, n_rows: int) -> np.ndarray:
    """Carry each channel's mean surprise through the first rows of a chunk."""
    carried = before * (0.0 if chunk.follows_gap else _KEEP**n_rows)
    weights = ((1 - _KEEP) * _KEEP ** np.arange(n_rows - 1, -1, -1)).astype(np.float32)
    # A matrix product would wake BLAS's threads, which then compete with torch's.
    return carried + np.einsum("t,tcn->cn", weights, chunk.surprises[:n_rows])


@dataclass(frozen=True)
class Totals:
    """A stamp is any increasing integer that the caller gives a row."""

    # (channel, node)
    before: np.ndarray  # the mean surprise just before the span
    surprise: np.ndarray
    off_since: np.ndarray  # the stamp at which the present run of surprising rows began, or NEVER
    onset: np.ndarray  # the same, for the run around the worst row
    worst: np.ndarray  # the largest surprise
    harm: np.ndarray  # the largest, in bars
    # (metric and new errors, node)
    count: np.ndarray
    sums: np.ndarray  # first axis: observed, expected, deviation on the log scale
    at_worst: np.ndarray  # the same
    n_rows: int
    n_silent: np.ndarray  # by node
    new_error_names: dict[int, Name]

    @classmethod
    def begin(cls, before: np.ndarray) -> Self:
        zero, never = np.zeros(before.shape), np.full(before.shape, NEVER)
        sums = np.zeros((3, *zero[:SILENT].shape))
        by_channel = before, zero, never, never, zero - 1, zero
        return cls(*by_channel, sums[0], sums, sums * np.nan, 0, zero[0], {})

    def add(self, chunk: Chunk, row: int, stamp: int) -> Self:
        surprise, values = chunk.surprises[row], np.zeros(self.sums.shape)
        values[0, :-1], values[0, -1] = chunk.deviations.values[row], chunk.rows.new_errors[row]
        values[1, :-1], values[2, :-1] = chunk.expected[row], chunk.deviations.recent[row]
        is_seen = ~np.isnan(values[2])

        since = np.where(self.off_since == NEVER, stamp, self.off_since)
        off_since = np.where(surprise > constants.HOLD, since, NEVER)
        # Where nothing surprises, the largest deviation stands for the series.
        badness = surprise.astype(float)
        badness[:SILENT] = np.where(is_seen, badness[:SILENT] + 1e-6 * np.abs(values[2]), -1)
        is_worse = badness > self.worst
        # First errors surprise alike, whatever their number.
        is_worse[:SILENT] |= (badness == self.worst)[:SILENT] & (values[0] > self.at_worst[0])
        return type(self)(
            self.before,
            self.surprise + surprise,
            off_since,
            np.where(is_worse, off_since, self.onset),
            np.maximum(badness, self.worst),
            np.maximum(chunk.harm[row], self.harm),
            self.count + is_seen,
            self.sums + np.where(is_seen, values, 0),
            np.where(is_worse[:SILENT], values, self.at_worst),
            self.n_rows + 1,
            self.n_silent + (chunk.stale_for[row, 0] > 0),
            self.new_error_names | chunk.new_error_names,
        )

    @property
    def means(self) -> np.ndarray:
        """Of the observed and the expected values, and of the deviation."""
        return self.sums / self.count.clip(1)
