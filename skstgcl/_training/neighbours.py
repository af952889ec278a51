"""Which nodes each node may draw on."""

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.relations import SAMPLE_ROWS, unit_columns

N_NEIGHBOURS = 6
_MOST_KNOWN = 4
_NODES_AT_ONCE = 512


def choose_neighbours(
    deviation: np.ndarray, calls: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (node, neighbour) tables: who, how correlated, and whether by a known call.

    Known calls, as (caller, callee) rows, come first but never take every place.
    """
    n_nodes = deviation.shape[2]
    sample = statistics.zero_if_missing(statistics.evenly_spaced(deviation, SAMPLE_ROWS))
    signals = unit_columns(sample.clip(-4, 4, out=sample).mean(axis=1))
    n_neighbours = max(1, min(N_NEIGHBOURS, n_nodes - 1))
    pairs = np.concatenate([calls, calls[:, ::-1]])
    tables = []
    for start in range(0, n_nodes, _NODES_AT_ONCE):
        correlation = signals[:, start : start + _NODES_AT_ONCE].T @ signals
        rows = np.arange(len(correlation))
        is_call = np.zeros(correlation.shape, bool)
        here = pairs[(pairs[:, 0] >= start) & (pairs[:, 0] < start + len(rows))]
        is_call[here[:, 0] - start, here[:, 1]] = True

        merit = np.abs(correlation)
        best_calls = rows[:, None], _largest(np.where(is_call, merit, -1), _MOST_KNOWN)
        merit[best_calls] += is_call[best_calls]
        merit[rows, start + rows] = -1
        chosen = _largest(merit, n_neighbours)
        tables.append((chosen, correlation[rows[:, None], chosen], is_call[rows[:, None], chosen]))
    chosen, correlation, is_call = map(np.concatenate, zip(*tables, strict=True))
    return chosen, correlation, is_call


def _largest(merit: np.ndarray, count: int) -> np.ndarray:
    """Columns of each row's largest values, best first."""
    count = min(count, merit.shape[1])
    columns = np.argpartition(-merit, count - 1, axis=1)[:, :count]
    order = np.argsort(-np.take_along_axis(merit, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
