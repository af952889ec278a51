"""The detector's network."""

from torch import Tensor, nn

from skstgcl.nn.attention import WindowAttention
from skstgcl.nn.graph import AdaptiveGraph, StaticGraph
from skstgcl.nn.network import ServiceNetwork, Sizes
from skstgcl.nn.windows import Memory

SIMILARITY_WINDOWS = 8
"""A correlation takes more rows to measure than a pattern does to show."""


class STGraphNetwork(ServiceNetwork):
    """Convolution on a time-varying graph, then a GRU and attention for each service."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = sizes.hidden_channels
        self.gru = nn.GRU(width, width, batch_first=True)
        self.attend = WindowAttention(width, sizes.n_heads, sizes.window_blocks)

    def make_graph(self) -> StaticGraph:
        sizes = self.sizes
        n_blocks = SIMILARITY_WINDOWS * sizes.window_length / sizes.block
        return AdaptiveGraph(sizes.n_series, sizes.n_neighbours, n_blocks)

    def recur(self, states: Tensor, memory: Memory) -> Tensor:
        states, memory["gru"] = self.gru(states, memory.get("gru"))
        return states

    def encode(self, states: Tensor, memory: Memory) -> Tensor:
        states = self.recur(states, memory)
        return states + self.attend(states, memory)
