"""Batches of sequences with injected faults. A loss is taken at every step of a sequence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skstgcl._training import injection
from skstgcl._training.injection import Injector

SEQUENCE_LENGTH = 48
_NODES_PER_BATCH = 160
_NODES_PER_EPOCH = 5000
_MOST_BATCHES = (12, 40)  # for a large and for a small system
_ROWS_PER_BATCH = 48  # more passes over a short history only learn it by heart
_FAULTS_PER_SEQUENCE = 2

Batch = tuple[np.ndarray, np.ndarray]
"""Deviations (sequence, time, metric, node), and 1 where (sequence, time, node) is faulty."""


@dataclass
class Batches:
    """Re-iterable: each pass draws new batches, or the same ones again if ``repeats``."""

    deviation: np.ndarray
    segment: np.ndarray  # each row's number of long gaps before it
    injector: Injector | None
    window_length: int
    rng: np.random.Generator
    repeats: bool = False

    def __post_init__(self) -> None:
        self._repeated = [self.draw() for _ in range(len(self))] if self.repeats else []

    def __len__(self) -> int:
        n_rows, _, n_nodes = self.deviation.shape
        most = 3 if self.repeats else np.clip(_NODES_PER_EPOCH // n_nodes, *_MOST_BATCHES)
        return int(np.clip(n_rows // _ROWS_PER_BATCH, 1, most))

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._repeated or (self.draw() for _ in range(len(self))))

    def draw(self) -> Batch:
        n_rows, _, n_nodes = self.deviation.shape
        length = min(n_rows, max(SEQUENCE_LENGTH, 2 * self.window_length))
        n_sequences = int(np.clip(_NODES_PER_BATCH // n_nodes, 3, 8))
        rows = self.rng.integers(n_rows - length + 1, size=n_sequences) + np.arange(length)[:, None]
        windows = self.deviation[rows]
        windows[self.segment[rows] != self.segment[rows[0]]] = np.nan
        faulty = np.zeros((length, n_sequences, n_nodes), np.float32)
        if self.injector:
            self._disturb(self.injector, windows, faulty)
        return windows.swapaxes(0, 1), faulty.swapaxes(0, 1)

    def _disturb(self, injector: Injector, windows: np.ndarray, faulty: np.ndarray) -> None:
        length, n_sequences, _ = faulty.shape
        injector.add_harmless_changes(windows, self.rng)
        for sequence in range(n_sequences):
            for _ in range(_FAULTS_PER_SEQUENCE if sequence % 4 != 2 else 0):
                start = int(self.rng.integers(length))
                duration = int(np.exp(self.rng.uniform(np.log(2), np.log(length + 2))))
                span = slice(start, min(start + duration, length))
                fault = injector.fault(span.stop - start, injection.FAULT_SIZES, self.rng)
                windows[span, sequence] += fault
                faulty[span, sequence, fault.any(axis=(0, 1))] = 1
