"""Exponential moving averages of several spans at once."""

import numpy as np

_BLOCK = 64


class Averages:
    """Each block of rows is one matrix product, so a single row costs as little as possible."""

    def __init__(self, *spans: int) -> None:
        rate = 2 / (np.array(spans).reshape(-1, 1, 1) + 1)
        age = np.arange(1, _BLOCK + 1)[:, None] - np.arange(_BLOCK + 1)
        self.kernel = (1 - rate) ** age.clip(0) * (age >= 0)  # (span, row, carried mean and rows)
        self.kernel[:, :, 1:] *= rate

    def __call__(self, values: np.ndarray, carried: np.ndarray) -> np.ndarray:
        """``values`` is (span, time, column); ``carried`` holds the means of the row before."""
        means = np.concatenate([carried, values], axis=1)
        for start in range(0, values.shape[1], _BLOCK):
            block = means[:, start : start + _BLOCK + 1]
            n_rows = block.shape[1] - 1
            block[:, 1:] = self.kernel[:, :n_rows, : n_rows + 1] @ block
        return means[:, 1:]
