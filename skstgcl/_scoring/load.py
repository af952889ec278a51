"""Each service's load, and how far each series moves with it."""

import numpy as np

from skstgcl._arrays import Array, SparseMap, beside, contiguous, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._validation.kinds import ERRORS, RESOURCE, TRAFFIC, column

_MOST_ELASTICITY = 1.5
_PRIOR_VARIANCE = 0.01  # of a load that tells as much as the prior does


class OwnLoad:
    """The mean of each service's traffic series; 0 if it has none."""

    def __init__(self, kinds: np.ndarray) -> None:
        is_traffic = kinds == TRAFFIC
        # Each service's traffic series come first; the others that fill up weigh nothing.
        counts = is_traffic.sum(axis=0)
        metrics = np.argsort(~is_traffic, axis=0, kind="stable")[: max(counts.max(), 1)]
        self.cells = (metrics * kinds.shape[1] + np.arange(kinds.shape[1])).ravel()
        self.share = (np.take_along_axis(is_traffic, metrics, 0) / counts.clip(1)).astype(
            np.float32
        )

    def __call__(self, logs: Array) -> Array:
        """(time, metric, node) -> (time, node)."""
        traffic = namespace(logs).take(logs.reshape(len(logs), -1), self.cells, axis=1)
        traffic = statistics.zero_if_missing(traffic).reshape(-1, *self.share.shape)
        return namespace(logs).einsum("tmn,mn->tn", traffic, self.share)


class Load:
    """Traffic follows that of its neighbours, and the other series their own service's."""

    def __init__(self, kinds: np.ndarray, neighbours: np.ndarray, elasticity: np.ndarray) -> None:
        is_traffic = kinds == TRAFFIC
        is_shared = is_traffic | ~is_traffic.any(axis=0)
        self.own, self.has_traffic = OwnLoad(kinds), bool(is_traffic.any())
        self.source = (np.arange(kinds.shape[1]) + kinds.shape[1] * is_shared).ravel()
        self.elasticity = elasticity.ravel()
        self.mean_of_neighbours = _mean_of_neighbours(neighbours, is_traffic)

    def shift(self, deviation: Array) -> Array:
        """How far the load's deviation moves each series."""
        own = self.own(deviation)
        shared = contiguous((self.mean_of_neighbours @ own.T).T)
        xp = namespace(own)
        shift = xp.take(xp.concat([own, shared], axis=1), self.source, axis=1)
        shift *= self.elasticity
        return shift.reshape(deviation.shape)


def usual_elasticity(kinds: np.ndarray) -> np.ndarray:
    return np.isin(kinds, [TRAFFIC, ERRORS, RESOURCE]).astype(np.float32)


def learn_elasticity(logs: Array, kinds: np.ndarray) -> np.ndarray:
    """A ridge regression on the service's own load, whose daily cycle gives it a wide range.

    Errors are judged as a share of the requests, so theirs is 1.
    """
    load = beside(logs, OwnLoad(kinds))(logs)[:, None] + 0 * logs
    load = load - statistics.mean(load)
    products = to_host((statistics.mean(load * logs), statistics.mean(load * load)))
    prior = usual_elasticity(kinds)
    slope = (products[0] + _PRIOR_VARIANCE * prior) / (products[1] + _PRIOR_VARIANCE)
    is_learned = column("follows_load", kinds) & ~np.isin(kinds, [TRAFFIC, ERRORS])
    return (np.where(is_learned, slope.clip(-_MOST_ELASTICITY, _MOST_ELASTICITY), prior)).astype(
        np.float32
    )


def _mean_of_neighbours(neighbours: np.ndarray, is_traffic: np.ndarray) -> SparseMap:
    """Over the services that a service's traffic draws on. Without any, it stands for itself."""
    has_traffic, nodes = is_traffic.max(axis=0), np.arange(is_traffic.shape[1])
    counts = has_traffic[neighbours] & (neighbours != nodes) & (is_traffic | ~has_traffic)
    (alone,) = np.nonzero(~counts.any(axis=(0, 1)))
    target = np.concatenate([np.nonzero(counts)[2], alone])
    source = np.concatenate([neighbours[counts], alone])
    share = (1 / np.bincount(target)[target]).astype(np.float32)
    return SparseMap(target, source, share, (len(nodes), len(nodes)))
