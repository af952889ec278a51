"""The detector's encoder."""

from torch import Tensor

from skstgcl.nn.attention import SpaceTimeAttention
from skstgcl.nn.convolution import NeighbourGraphConv
from skstgcl.nn.graph import AdaptiveGraph
from skstgcl.nn.network import NodeNetwork
from skstgcl.nn.recurrence import NodeGRU
from skstgcl.nn.windows import Memory

_ATTENDED_NEIGHBOURS = 2


class STGraphNetwork(NodeNetwork):
    """Graph convolution, GRU, graph convolution and attention, on a time-varying graph.

    Each row is computed once, whatever the window's length.
    """

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        self.graph = AdaptiveGraph(n_nodes, n_neighbours, self.window_length)
        self.convolve_inputs = NeighbourGraphConv(width)
        self.recur = NodeGRU(width)
        self.convolve_states = NeighbourGraphConv(width)
        self.attend = SpaceTimeAttention(width, n_heads, self.window_length)

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        graph = self.graph
        adjacency = graph(signal, memory)
        states = self.recur(self.convolve_inputs(states, graph.edges, adjacency), memory)
        states = self.convolve_states(states, graph.edges, adjacency)
        closest = graph.neighbours[:_ATTENDED_NEIGHBOURS]
        return self.attend(states, closest, memory) + states, adjacency
