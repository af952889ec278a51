"""The time-varying adjacency."""

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, window_sum, with_past

QUIET_ENERGY = 1e-3
"""Added to each window's squared norm, so that a flat or silent node resembles no other."""


class AdaptiveGraph(nn.Module):
    """``A_t = softmax(S_t * W + b)`` over each node's candidate neighbours, and 0 elsewhere.

    ``S_t`` is the cosine similarity of trailing windows. ``W`` and ``b`` are learned for each
    edge, and a known call starts with a higher ``b``.
    """

    neighbours: Tensor

    def __init__(self, n_nodes: int, n_neighbours: int, window_length: int) -> None:
        super().__init__()
        self.window_length = window_length
        self.register_buffer("neighbours", torch.empty(n_nodes, n_neighbours, dtype=torch.long))
        self.edge_weight = nn.Parameter(torch.empty(n_nodes, n_neighbours))
        self.edge_bias = nn.Parameter(torch.empty(n_nodes, n_neighbours))

    def similarity(self, signal: Tensor, memory: Memory) -> Tensor:
        """(time, batch, node) -> (time, batch, neighbour, node)."""
        signal = with_past(signal, self.window_length - 1, memory, "graph")
        inverse_norm = (window_sum(signal * signal, self.window_length) + QUIET_ENERGY).rsqrt()
        dot = window_sum(signal.unsqueeze(2) * self._of_neighbours(signal), self.window_length)
        return dot * inverse_norm.unsqueeze(2) * self._of_neighbours(inverse_norm)

    def forward(self, signal: Tensor, memory: Memory) -> Tensor:
        """(time, batch, node) -> edge weights (time, batch, node, neighbour), summing to 1."""
        logits = torch.addcmul(
            self.edge_bias.T, self.similarity(signal, memory), self.edge_weight.T
        )
        # Softmax is several times faster over an outer axis than over a short innermost one.
        return logits.softmax(dim=2).transpose(2, 3).contiguous()

    def sources(self, n_graphs: int) -> Tensor:
        """Each row's neighbours, for the nodes of ``n_graphs`` steps stacked in one matrix."""
        n_nodes = len(self.neighbours)
        first = torch.arange(0, n_graphs * n_nodes, n_nodes, device=self.neighbours.device)
        return (first.view(-1, 1, 1) + self.neighbours).flatten(0, 1)

    def _of_neighbours(self, values: Tensor) -> Tensor:
        index = self.neighbours.T.flatten().expand(*values.shape[:2], -1)
        return values.gather(2, index).unflatten(2, (-1, len(self.neighbours)))
