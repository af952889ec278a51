"""The graph that a network starts from: each series' neighbours, and a ridge regression on them."""

import numpy as np

from skstgcl._baseline import statistics

N_NEIGHBOURS = 6
_MOST_KNOWN = 2
_RIDGE = 0.2
_EDGE_WEIGHT = 4.0
_PLASTICITY = 1.0
_CLIP = 4.0
_SAMPLE_ROWS = 4096
_PAIRS_AT_ONCE = 4_000_000


def unit_rows(deviation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(time, metric, node) -> (series, sample), whose products are correlations."""
    sample = (statistics.evenly_spaced(deviation, _SAMPLE_ROWS) / scale).clip(-_CLIP, _CLIP)
    sample -= statistics.mean(sample).astype(np.float32)
    signals = np.ascontiguousarray(statistics.zero_if_missing(sample).reshape(len(sample), -1).T)
    norm = np.linalg.norm(signals, axis=1, keepdims=True)
    return signals / np.where(norm > 1e-3, norm, np.inf)


def choose_sources(signals: np.ndarray, is_live: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """(neighbour, series): the most correlated series of other services, or itself for no edge.

    Series of services joined by a known call, given as (caller, callee) rows, take some places.
    """
    n_series, n_nodes = is_live.size, is_live.shape[1]
    pairs = np.concatenate([calls, calls[:, ::-1]])
    sources = np.tile(np.arange(n_series), (N_NEIGHBOURS, 1))
    n_at_once = max(1, _PAIRS_AT_ONCE // n_series)
    for first in range(0, n_series, n_at_once):
        targets = np.arange(first, min(first + n_at_once, n_series))
        merit, rows = np.abs(signals[targets] @ signals.T), np.arange(len(targets))
        merit[:, ~is_live.ravel()] = merit[~is_live.flat[targets]] = -1
        by_node = merit.reshape(len(targets), -1, n_nodes)
        by_node[rows, :, targets % n_nodes] = -1
        if len(pairs):
            is_call = np.zeros((len(targets), 1, n_nodes), bool)
            row, pair = np.nonzero(targets[:, None] % n_nodes == pairs[:, 0])
            is_call[row, 0, pairs[pair, 1]] = True
            known = np.where(is_call, by_node, -1).reshape(merit.shape)
            best = rows[:, None], _largest(known, _MOST_KNOWN)
            merit[best] += known[best] >= 0
        chosen = _largest(merit, N_NEIGHBOURS)
        is_edge = merit[rows[:, None], chosen] >= 0
        sources[: chosen.shape[1], targets] = np.where(is_edge, chosen, targets[:, None]).T
    return sources


def graph_weights(signals: np.ndarray, sources: np.ndarray) -> dict[str, np.ndarray]:
    """The weights at which the graph convolution equals the regression."""
    is_edge = sources != np.arange(len(signals))
    members = np.concatenate([np.arange(len(signals))[None], sources]).T
    n_parts = -(-members.size * signals.shape[1] // _PAIRS_AT_ONCE)
    parts = (signals[part] for part in np.array_split(members, n_parts))
    gram = np.concatenate([part @ part.mT for part in parts])  # (series, member, member)
    correlation = gram[:, 0, 1:].T * is_edge
    among = gram[:, 1:, 1:] * is_edge.T[:, None] * is_edge.T[:, :, None]
    among[:, np.arange(len(sources)), np.arange(len(sources))] = 1 + _RIDGE
    coefficient = np.linalg.solve(among, correlation.T[..., None])[..., 0].T
    bias = np.where(is_edge, 0, -30)
    logits = _EDGE_WEIGHT * correlation**2 + bias
    adjacency = np.exp(logits) / np.exp(logits).sum(axis=0)
    weights = {
        "is_edge": is_edge,
        "correlation": correlation,
        "edge_weight": np.full(sources.shape, _EDGE_WEIGHT),
        "edge_bias": bias,
        "slope": coefficient / adjacency,
        "plasticity": np.array(_PLASTICITY),
    }
    as_floats = {f"graph.{name}": array.astype(np.float32) for name, array in weights.items()}
    return as_floats | {"graph.sources": sources}


def _largest(merit: np.ndarray, count: int) -> np.ndarray:
    """Columns of each row's largest values, best first."""
    count = min(count, merit.shape[1])
    columns = np.argpartition(-merit, count - 1, axis=1)[:, :count]
    order = np.argsort(-np.take_along_axis(merit, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
