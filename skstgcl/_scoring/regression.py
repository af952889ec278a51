"""The graph that a network starts from: each series' neighbours, and a ridge regression on them."""

import numpy as np

from skstgcl._arrays import Array, beside, contiguous, largest_columns, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._validation.kinds import TRAFFIC, column

N_NEIGHBOURS = 6
_MOST_KNOWN = 2
_RIDGE = 0.2
_EDGE_WEIGHT = 4.0
_PLASTICITY = 1.0
_CLIP = 4.0
_SAMPLE_ROWS = 4096
_PAIRS_AT_ONCE = 4_000_000


def unit_rows(deviation: Array, scale: np.ndarray) -> Array:
    """(time, metric, node) -> (series, sample), whose products are correlations."""
    xp, sample = namespace(deviation), statistics.evenly_spaced(deviation, _SAMPLE_ROWS)
    sample /= beside(sample, scale)
    sample = sample.clip(-_CLIP, _CLIP)
    sample -= xp.astype(statistics.mean(sample), xp.float32)
    signals = contiguous(statistics.zero_if_missing(sample).reshape(len(sample), -1).T)
    norm = xp.linalg.vector_norm(signals, axis=1, keepdims=True)
    signals /= xp.where(norm > 1e-3, norm, np.inf)
    return signals


def choose_sources(
    signals: Array, is_live: np.ndarray, kinds: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    """(neighbour, series): the most correlated series of other services, or itself for no edge.

    Series of services joined by a known call, given as (caller, callee) rows, take some places.
    A cause may explain an effect: a service's own traffic is a candidate, and no symptom is.
    """
    n_series, n_nodes = is_live.size, is_live.shape[1]
    pairs = np.concatenate([calls, calls[:, ::-1]])
    sources = np.tile(np.arange(n_series), (N_NEIGHBOURS, 1))
    xp, is_dead = namespace(signals), beside(signals, ~is_live.ravel())
    masks = column("is_symptom", kinds).ravel(), (kinds == TRAFFIC).ravel(), (kinds == TRAFFIC).T
    is_symptom, is_load, is_own_load = beside(signals, masks)
    n_at_once = max(1, _PAIRS_AT_ONCE // n_series)
    for first in range(0, n_series, n_at_once):
        some = slice(first, min(first + n_at_once, n_series))
        targets = np.arange(some.start, some.stop)
        series, rows, nodes = beside(signals, (targets, targets - first, targets % n_nodes))
        merit = abs(signals[series] @ signals.T)
        merit[:, is_dead] = merit[is_dead[some]] = -1
        by_node = merit.reshape(len(targets), -1, n_nodes)
        merit[:, is_symptom] = -1
        by_node[rows, :, nodes] = xp.where(
            is_own_load[nodes] & ~is_load[series, None], by_node[rows, :, nodes], -1
        )
        if len(pairs):
            is_call = np.zeros((len(targets), 1, n_nodes), bool)
            row, pair = np.nonzero(targets[:, None] % n_nodes == pairs[:, 0])
            is_call[row, 0, pairs[pair, 1]] = True
            known = xp.where(beside(signals, is_call), by_node, -1).reshape(merit.shape)
            best = rows[:, None], largest_columns(known, min(_MOST_KNOWN, n_series))
            merit[best] += known[best] >= 0
        chosen = largest_columns(merit, min(N_NEIGHBOURS, n_series))
        chosen, is_edge = to_host((chosen, merit[rows[:, None], chosen] >= 0))
        sources[: chosen.shape[1], some] = np.where(is_edge, chosen, targets[:, None]).T
    return sources


def widening(deviation: Array, busy: Array, scale: np.ndarray) -> np.ndarray:
    """The slope of each series' log spread on its service's log load, by a ridge regression."""
    xp = namespace(deviation)
    deviation, busy = (statistics.evenly_spaced(a, _SAMPLE_ROWS // 4) for a in (deviation, busy))
    sizes = xp.log(abs(deviation) / beside(deviation, scale) + _RIDGE)
    busy = busy[:, None] + 0 * sizes
    busy = busy - statistics.mean(busy)
    return (to_host(statistics.mean(busy * sizes) / (statistics.mean(busy**2) + _RIDGE**2))).astype(
        np.float32
    )


def graph_weights(signals: Array, sources: np.ndarray) -> dict[str, np.ndarray]:
    """The weights at which the graph convolution equals the regression."""
    is_edge = sources != np.arange(len(signals))
    members = np.concatenate([np.arange(len(signals))[None], sources]).T
    n_parts = -(-members.size * signals.shape[1] // _PAIRS_AT_ONCE)
    parts = (signals[beside(signals, part)] for part in np.array_split(members, n_parts))
    gram = np.concatenate([to_host(part @ part.mT) for part in parts])  # (series, member, member)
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
