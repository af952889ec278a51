"""The time-varying adjacency."""

from functools import cached_property

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, window_sum, with_past

QUIET_ENERGY = 1e-3
"""Added to each window's squared norm, so that a flat or silent node resembles no other."""


class CandidateGraph(nn.Module):
    """Each node's fixed set of candidate neighbours, as a (neighbour, node) table."""

    neighbours: Tensor

    def __init__(self, n_nodes: int, n_neighbours: int) -> None:
        super().__init__()
        self.register_buffer("neighbours", torch.empty(n_neighbours, n_nodes, dtype=torch.long))

    @cached_property
    def edges(self) -> Tensor:
        """torch-geometric's (source, target) rows, in the table's order."""
        nodes = torch.arange(self.neighbours.shape[1], device=self.neighbours.device)
        return torch.stack([self.neighbours, nodes.expand_as(self.neighbours)]).flatten(1)


class AdaptiveGraph(CandidateGraph):
    """``A_t = softmax(S_t * W + b)`` over each node's candidate neighbours, and 0 elsewhere.

    ``S_t`` is the cosine similarity of trailing windows. ``W`` and ``b`` are learned for each
    edge, and a known call starts with a higher ``b``.
    """

    def __init__(self, n_nodes: int, n_neighbours: int, window_length: int) -> None:
        super().__init__(n_nodes, n_neighbours)
        self.window_length = window_length
        self.edge_weight = nn.Parameter(torch.empty(n_neighbours, n_nodes, 1, 1))
        self.edge_bias = nn.Parameter(torch.empty(n_neighbours, n_nodes, 1, 1))

    def similarity(self, signal: Tensor, memory: Memory) -> Tensor:
        """(node, batch, time) -> (neighbour, node, batch, time)."""
        sources, length = self.neighbours.view(-1), self.window_length

        def of_neighbours(values: Tensor) -> Tensor:
            return values.index_select(0, sources).view(-1, *values.shape)

        signal = with_past(signal, length - 1, memory, "graph")
        inverse_norm = window_sum(signal * signal, length).add_(QUIET_ENERGY).pow_(-0.5)
        dot = window_sum(of_neighbours(signal).mul_(signal), length)
        return of_neighbours(inverse_norm).mul_(inverse_norm).mul_(dot)

    def forward(self, signal: Tensor, memory: Memory) -> Tensor:
        """(node, batch, time) -> edge weights (neighbour, node, batch, time), summing to 1."""
        similarity = self.similarity(signal, memory)
        return (similarity * self.edge_weight).add_(self.edge_bias).softmax(0)
