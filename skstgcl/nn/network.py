"""The whole network: graph convolution, GRU, graph convolution, attention, and two heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skstgcl.nn.attention import SpaceTimeAttention
from skstgcl.nn.convolution import NeighbourGraphConv
from skstgcl.nn.graph import AdaptiveGraph
from skstgcl.nn.heads import Forecaster, MetricEmbedding
from skstgcl.nn.recurrence import NodeGRU
from skstgcl.nn.windows import Memory, with_past

_ATTENDED_NEIGHBOURS = 3


class NetworkOutput(NamedTuple):
    error: Tensor  # (time, batch, metric, node): of the forecast, in usual steps; 0 if unknown
    change: Tensor  # the same for the step from the last row
    has_error: Tensor  # the same shape: 1 where this row and the last were both observed
    log_scale: Tensor  # the same shape: how large an error the network expected
    embedding: Tensor  # (time, batch, node, width), of unit length
    adjacency: Tensor  # (time, batch, node, neighbour)


class STGraphNetwork(nn.Module):
    """Causal throughout, and each row is computed once, whatever the window's length."""

    step_size: Tensor
    fault_direction: Tensor

    def __init__(
        self,
        n_nodes: int,
        n_metrics: int,
        n_neighbours: int,
        width: int,
        n_heads: int,
        window_length: int,
    ) -> None:
        super().__init__()
        self.register_buffer("step_size", torch.empty(n_metrics, n_nodes))
        self.register_buffer("fault_direction", torch.empty(n_nodes, width))
        self.embed = MetricEmbedding(n_nodes, n_metrics, width)
        self.graph = AdaptiveGraph(n_nodes, n_neighbours, window_length)
        self.convolve_inputs = NeighbourGraphConv(width, width)
        self.recur = NodeGRU(width)
        self.convolve_states = NeighbourGraphConv(width, width)
        self.attend = SpaceTimeAttention(width, n_heads, window_length)
        self.forecast = Forecaster(n_nodes, n_metrics, width, window_length)
        self.project = nn.Linear(width, width)

    def forward(self, deviation: Tensor, memory: Memory | None = None) -> NetworkOutput:
        """``deviation`` is (time, batch, metric, node), NaN where missing.

        Pass the same ``memory`` again to continue the sequence.
        """
        memory = {} if memory is None else memory
        # A missing value is imputed as the expected one, which is a deviation of 0.
        now = torch.stack([deviation.nan_to_num(), 1 - deviation.isnan().float()], dim=1)
        level, seen = now.unbind(1)
        last_level, last_seen = with_past(now, 1, memory, "last")[:-1].unbind(1)
        has_error = seen * last_seen
        per_step = has_error / self.step_size
        change = (level - last_level) * per_step

        states, signal = self.embed(level, change, seen)
        adjacency = self.graph(signal, memory)
        sources = self.graph.sources(len(states) * states.shape[1])

        def convolve(layer: NeighbourGraphConv, states: Tensor) -> Tensor:
            mixed = layer(states.flatten(0, 2), sources, adjacency.flatten(0, 2))
            return states + mixed.relu_().view_as(states)

        states = self.recur(convolve(self.convolve_inputs, states), memory)
        states = convolve(self.convolve_states, states)
        states = states + self.attend(states, sources[:, :_ATTENDED_NEIGHBOURS], memory)

        forecast, log_scale = self.forecast(states, level, seen, memory)
        embedding = functional.normalize(self.project(states), dim=3)
        error = (level - forecast) * per_step
        return NetworkOutput(error, change, has_error, log_scale, embedding, adjacency)

    def fault_logit(self, embedding: Tensor) -> Tensor:
        """InfoNCE's log odds that each (time, batch, node) is a faulty and not a normal state."""
        return (embedding * self.fault_direction).sum(3)
