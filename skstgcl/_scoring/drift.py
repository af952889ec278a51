"""A level that follows slow drift, and takes in a large shift only once it has lasted."""

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.baseline import MOST_DEVIATION, Rhythm

_BLOCKS_PER_HORIZON = 24
_BLOCKS_UNTIL_JUMP = 22  # early enough that the bar for alarms need not rise as well
_RATE = 1 / 5
_MOST_PULL = 1.0
_LARGE_SHIFT = 2.0


class Drift:
    """Follows each series' level, and the height of its rhythm, from one block of rows to the next.

    A row pulls by at most one spread, so an incident hardly moves the level. Attributes are
    replaced and never written to, so a shallow copy is a snapshot.
    """

    def __init__(self, shape: tuple[int, ...], horizon: int) -> None:
        self.block_length = max(1, round(horizon / _BLOCKS_PER_HORIZON))
        self.level = self.gain = self.pressure = self.absorbed = np.zeros(shape, np.float32)
        self.sums = np.zeros((4, *shape), np.float32)
        self.n_summed = 0

    def remove(self, standard: np.ndarray, rhythm: Rhythm) -> np.ndarray:
        """Subtract from each row, in place, the drift that the rows before it have shown.

        ``standard`` has had the rhythm's level taken off. Return the deviation: what remains,
        in units of the noise at that time of day.
        """
        start = 0
        while start < len(standard):
            rows = slice(start, start + self.block_length - self.n_summed)
            remaining, shape = standard[rows], rhythm.shape[rows]
            remaining -= self.level
            remaining -= self.gain * shape
            self._add(remaining, shape)
            start = rows.stop
        return (standard / rhythm.noise).clip(-MOST_DEVIATION, MOST_DEVIATION)

    def _add(self, remaining: np.ndarray, rhythm: np.ndarray) -> None:
        terms = np.empty((4, *remaining.shape), np.float32)
        seen, known, pull, rhythm_pull = terms
        np.equal(remaining, remaining, out=seen, casting="unsafe")
        known[:] = statistics.zero_if_missing(remaining)
        known.clip(-_MOST_PULL, _MOST_PULL, out=pull)
        np.multiply(pull, rhythm, out=rhythm_pull)
        self.sums = self.sums + terms.sum(axis=1)
        self.n_summed += len(remaining)
        if self.n_summed == self.block_length:
            self._close_block()

    def _close_block(self) -> None:
        count = self.sums[0]
        shift, pull, rhythm_pull = self.sums[1:] / np.maximum(count, 1)
        self.gain = self.gain + _RATE * rhythm_pull
        direction = np.sign(shift) * (np.abs(shift) > _LARGE_SHIFT)
        calming = -np.sign(self.pressure) * (count > 0)
        pressure = self.pressure + np.where(direction != 0, direction, calming)
        has_lasted = np.abs(pressure) >= _BLOCKS_UNTIL_JUMP
        # Going back to the level from before an absorbed shift is a recovery, not a new shift.
        is_back = (direction != 0) & (np.abs(shift + self.absorbed) < np.abs(shift) / 3)
        jumps = has_lasted | is_back
        self.level = self.level + np.where(jumps, shift, _RATE * pull)
        self.absorbed = np.where(is_back, 0, self.absorbed + shift * has_lasted)
        self.pressure = np.where(jumps, 0, pressure)
        self.sums, self.n_summed = np.zeros_like(self.sums), 0
