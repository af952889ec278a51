"""GNN and GAT: a fixed graph, and two graph layers on each service's window."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from skstgcl.nn.baselines.layers import GraphAttention, MeanGraphConv
from skstgcl.nn.network import ServiceNetwork, Sizes
from skstgcl.nn.windows import Memory, TrailingWindow


class StaticGraphNetwork(ServiceNetwork):
    """Services are joined where one holds the first neighbour of a series of the other."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = sizes.hidden_channels
        self.window = TrailingWindow(sizes.window_blocks)
        self.summarise = nn.Linear(self.window.n_steps * width, width)
        self.layers = nn.ModuleList(self.make_layer(width, sizes.n_heads) for _ in range(2))

    @abstractmethod
    def make_layer(self, width: int, n_heads: int) -> nn.Module: ...

    def encode(self, states: Tensor, memory: Memory) -> Tensor:
        rows = self.summarise(self.window(states, memory, "window").flatten(2)).tanh().flatten(0, 1)
        # Each block of each sequence is a graph of its own, side by side in one large graph.
        n_graphs = len(rows) // self.sizes.n_nodes
        services = self.graph.edge_index[:, : self.sizes.n_series] % self.sizes.n_nodes
        edges = services.unsqueeze(2) * n_graphs + torch.arange(n_graphs, device=states.device)
        for layer in self.layers:
            rows = rows + layer(rows, edges.flatten(1)).relu()
        return rows.view_as(states)


class GNNNetwork(StaticGraphNetwork):
    def make_layer(self, width: int, n_heads: int) -> nn.Module:
        return MeanGraphConv(width)


class GATNetwork(StaticGraphNetwork):
    def make_layer(self, width: int, n_heads: int) -> nn.Module:
        return GraphAttention(width, n_heads)
