"""GNN and GAT: two of torch-geometric's layers, on a summary of each node's trailing window."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GraphConv

from skstgcl.nn.baselines.window import TrailingWindow
from skstgcl.nn.graph import CandidateGraph
from skstgcl.nn.linear import SharedLinear
from skstgcl.nn.network import NodeNetwork
from skstgcl.nn.windows import Memory


class StaticGraphNetwork(NodeNetwork):
    """The edges are the detector's candidates, and do not change."""

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        self.graph = CandidateGraph(n_nodes, n_neighbours)
        self.window = TrailingWindow(self.window_length)
        self.summarise = SharedLinear(self.window.n_steps * width, width)
        self.layers = nn.ModuleList(self.make_layer(width, n_heads) for _ in range(2))

    @abstractmethod
    def make_layer(self, width: int, n_heads: int) -> nn.Module: ...

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, None]:
        states = states + self.summarise(self.window(states, memory, "window").flatten(0, 1)).relu()
        # Each row of each sequence is a graph of its own, side by side in one large graph.
        n_graphs = states[0, 0].numel()
        numbers = torch.arange(n_graphs, device=states.device)
        edges = (self.graph.edges.unsqueeze(2) * n_graphs + numbers).flatten(1)
        rows = states.flatten(1).T.contiguous()
        for layer in self.layers:
            rows = rows + layer(rows, edges).relu()
        return rows.T.contiguous().view_as(states), None


class GNNNetwork(StaticGraphNetwork):
    def make_layer(self, width: int, n_heads: int) -> nn.Module:
        return GraphConv(width, width, aggr="mean")


class GATNetwork(StaticGraphNetwork):
    def make_layer(self, width: int, n_heads: int) -> nn.Module:
        divides = width % n_heads == 0
        channels = width // n_heads if divides else width
        return GATConv(width, channels, n_heads, divides, add_self_loops=False, residual=True)
