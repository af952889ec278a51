"""Batches of sequences with injected faults. A loss is taken at every row of a sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skstgcl._arrays import Array, beside, namespace
from skstgcl._blocks import BLOCK, in_blocks
from skstgcl._training.injection import draw_faults

SEQUENCE_LENGTH = 96
_NODES_PER_BATCH = 160
_NODES_PER_EPOCH = 2000
_MOST_BATCHES = (6, 20)  # for a large and for a small system
_FAULTY_SHARE = 0.3


class Batch(NamedTuple):
    """Inputs and targets are (series, row, sequence, block), in usual scales; NaN if missing."""

    inputs: Array
    targets: Array  # the inputs without their faults
    faulty: Array  # (node, sequence, block): 1 in a fault
    busy: Array  # (node, sequence, block)


@dataclass
class Batches:
    """Re-iterable: each pass draws new batches, or the same ones again if ``repeats``."""

    deviation: Array
    busy: Array
    scale: np.ndarray
    segment: np.ndarray  # each row's number of long gaps before it
    has_faults: bool
    window_length: int
    rng: np.random.Generator
    repeats: bool = False

    def __post_init__(self) -> None:
        self._repeated = [self.draw() for _ in range(len(self))] if self.repeats else []

    def __len__(self) -> int:
        """More passes over a short history would only learn it by heart."""
        n_rows, _, n_nodes = self.deviation.shape
        most = 3 if self.repeats else np.clip(_NODES_PER_EPOCH // n_nodes, *_MOST_BATCHES)
        return int(np.clip(n_rows // SEQUENCE_LENGTH, 1, most))

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._repeated or (self.draw() for _ in range(len(self))))

    def draw(self) -> Batch:
        n_rows, n_metrics, n_nodes = self.deviation.shape
        length = min(n_rows, max(SEQUENCE_LENGTH, 2 * self.window_length))
        n_sequences = int(np.clip(_NODES_PER_BATCH // n_nodes, 3, 8))
        rows = self.rng.integers(n_rows - length + 1, size=(n_sequences, 1)) + np.arange(length)
        is_past_gap = self.segment[rows] != self.segment[rows[:, :1]]
        rows, is_past_gap, scale = beside(self.deviation, (rows, is_past_gap, self.scale))
        sequences = self.deviation[rows] / scale
        sequences[is_past_gap] = np.nan
        targets = in_blocks(sequences)

        # Faults begin anywhere in a block, so that the network cannot count on its first row.
        shape, n_blocks = (n_nodes, 1, n_sequences, 1), targets.shape[-1]
        row = np.arange(BLOCK).reshape(-1, 1, 1) + BLOCK * np.arange(n_blocks)
        start = self.rng.integers(length, size=shape)
        stop = start + np.exp(self.rng.uniform(0, np.log(length + 1), shape)) + 1
        is_hit = self.has_faults & (self.rng.random(shape) < _FAULTY_SHARE)
        is_faulty = is_hit & (start <= row) & (row < stop)
        sizes = draw_faults(n_nodes * n_sequences, n_metrics, self.rng).T.reshape(-1, *shape)
        sizes, is_faulty = beside(targets, (sizes, is_faulty))
        xp, inputs = namespace(targets), targets + (sizes * is_faulty).reshape(targets.shape)
        return Batch(
            inputs,
            targets,
            xp.astype(is_faulty.any(axis=1), xp.float32),
            xp.permute_dims(self.busy[rows[:, ::BLOCK]], (2, 0, 1)),
        )
