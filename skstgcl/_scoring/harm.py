"""The part of a deviation that can do harm: the right direction, and more than load explains."""

import numpy as np
from scipy import sparse

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._validation.kinds import CAPACITY, ERRORS, LATENCY, RESOURCE, SUCCESS, TRAFFIC


class Harm:
    """Derived from the kinds and the graph, so none of it is saved."""

    def __init__(self, kinds: np.ndarray, neighbours: np.ndarray, may_stop: np.ndarray) -> None:
        """``may_stop`` marks the services that may scale to zero."""
        is_traffic = kinds == TRAFFIC
        self.rise_hurts = (~np.isin(kinds, [SUCCESS, CAPACITY])).astype(np.float32)
        fall_hurts = ~np.isin(kinds, [LATENCY, ERRORS, RESOURCE])
        self.fall_hurts = (fall_hurts & ~(may_stop & (kinds != SUCCESS))).astype(np.float32)
        margin = np.float32(constants.MARGIN)
        self.with_load = margin * np.isin(kinds, [TRAFFIC, ERRORS, RESOURCE])
        self.with_own_load = margin * np.isin(kinds, [ERRORS, RESOURCE])
        self.traffic_share = (is_traffic / is_traffic.sum(axis=0).clip(1)).astype(np.float32)
        self.mean_of_neighbours = _mean_of_neighbours(neighbours, is_traffic)

    def excess(
        self,
        recent: np.ndarray,
        lasting: np.ndarray,
        anchor: np.ndarray,
        recurring: list[np.ndarray | float],
    ) -> np.ndarray:
        """How far each series has gone the wrong way: 0 or more, and NaN where missing."""
        peaks, dips = recurring
        rise, fall = recent - peaks, -dips - recent
        # A series that is back at its baseline has recovered, wherever its level has got to.
        off = (
            np.minimum(np.abs(lasting), np.abs(lasting - anchor)) if anchor.any() else abs(lasting)
        )
        unexplained = off
        if self.traffic_share.any():
            rise -= self.with_load * self._loads(recent)[1]
            own, shared = self._loads(lasting)
            allowed = np.maximum(self.with_load * shared, self.with_own_load * own)
            unexplained = np.minimum(off, np.maximum(lasting - allowed, -lasting))
        rise = np.minimum(rise, constants.RETURN * unexplained, out=rise)
        fall = np.minimum(fall, constants.RETURN * off, out=fall)
        rise *= self.rise_hurts
        fall *= self.fall_hurts
        return np.maximum(rise, fall, out=rise).clip(0, out=rise)

    def _loads(self, deviation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each service's traffic has risen, and its neighbours': (time, 1, node)."""
        own = (statistics.zero_if_missing(deviation) * self.traffic_share).sum(axis=1)
        shared = np.ascontiguousarray((self.mean_of_neighbours @ own.T).T)
        return own.clip(0)[:, None], shared.clip(0)[:, None]


def _mean_of_neighbours(neighbours: np.ndarray, is_traffic: np.ndarray) -> sparse.csr_array:
    """Over the services that a service's traffic draws on. Without any, it stands for itself."""
    has_traffic, nodes = is_traffic.max(axis=0), np.arange(is_traffic.shape[1])
    counts = has_traffic[neighbours] & (neighbours != nodes) & (is_traffic | ~has_traffic)
    (alone,) = np.nonzero(~counts.any(axis=(0, 1)))
    target = np.concatenate([np.nonzero(counts)[2], alone])
    source = np.concatenate([neighbours[counts], alone])
    share = (1 / np.bincount(target)[target]).astype(np.float32)
    return sparse.csr_array((share, (target, source)), (len(nodes), len(nodes)))
