"""The known call graph in terms of the fitted nodes."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from skstgcl._validation.names import Name
from skstgcl._validation.table import list_some


class CallGraph:
    """Who calls whom, directly or through others."""

    def __init__(self, calls: np.ndarray, n_nodes: int) -> None:
        self._down = sparse.csr_array((np.ones(len(calls)), tuple(calls.T)), (n_nodes, n_nodes))
        self._up = self._down.T.tocsr()
        self.is_known = np.isin(np.arange(n_nodes), calls)

    def above(self, nodes: int | np.ndarray) -> np.ndarray:
        """The callers of a node, or of those in a mask."""
        return self._reached(self._down, nodes)

    def below(self, nodes: int | np.ndarray) -> np.ndarray:
        return self._reached(self._up, nodes)

    def _reached(self, edges: sparse.csr_array, nodes: int | np.ndarray) -> np.ndarray:
        is_reached, is_new = np.zeros((2, len(self.is_known)), bool)
        is_new[nodes] = edges.nnz > 0
        while is_new.any():
            is_new = (edges @ is_new > 0) & ~is_reached
            is_reached |= is_new
        return is_reached


def require_known_node(calls: list[tuple[str, str]], nodes: list[Name]) -> None:
    if calls and not {name for call in calls for name in call} & set(map(str, nodes)):
        raise ValueError(
            f"graph names none of the nodes of X ({list_some(nodes)}); its first call is "
            f"{calls[0]}. Use the same names, and keep X's column names through a Pipeline."
        )


def numbered_calls(calls: list[tuple[str, str]], nodes: list[Name]) -> np.ndarray:
    """(caller, callee) rows of node numbers. Calls pass through services that have no metrics."""
    number = {str(node): position for position, node in enumerate(nodes)}
    callees = defaultdict(list)
    for caller, callee in calls:
        callees[caller].append(callee)
    pairs = []
    for caller in number:
        reached, waiting = {caller}, list(callees[caller])
        while waiting:
            if (callee := waiting.pop()) in reached:
                continue
            reached.add(callee)
            if callee in number:
                pairs.append((number[caller], number[callee]))
            else:
                waiting += callees[callee]
    return np.array(pairs, dtype=int).reshape(-1, 2)
