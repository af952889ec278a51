"""What all networks share: how series become states, and states predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skstgcl.nn.convolution import NeighbourGraphConv
from skstgcl.nn.graph import StaticGraph
from skstgcl.nn.linear import SeriesToService, ServiceToSeries
from skstgcl.nn.windows import Memory, delayed

LARGEST_INPUT = 6.0
"""Inputs are cut here, so that a fault's victims cannot explain it away."""

N_FEATURES = 3
_LARGEST_CARRIED = 2.0
_MOST_LOG_SCALE = 0.7
_MOST_WIDENING = 1.5
_NEXT = ("next adjacency", "next edges", "next gain", "next carried", "next log_scale")


@dataclass(frozen=True)
class Sizes:
    n_metrics: int
    n_nodes: int
    n_neighbours: int
    hidden_channels: int
    n_heads: int
    window_length: int
    block: int

    @property
    def n_series(self) -> int:
        return self.n_metrics * self.n_nodes

    @property
    def window_blocks(self) -> int:
        return -(-self.window_length // self.block)


class Prediction(NamedTuple):
    mean: Tensor  # (series, row, batch, block)
    log_scale: Tensor  # (series, 1, batch, block): how much less sure than usual
    states: Tensor  # (node × batch, block, channel), after each block
    adjacency: Tensor | None  # broadcasts to (neighbour, series, batch, block)


class ServiceNetwork(nn.Module, ABC):
    """Predicts each series from its neighbours' present values and its own service's past.

    ``mean = (1 + gain) · conv(x) + carry · r`` and a scale, where ``r`` is the last block's mean
    residual. Gain, carry and scale come from the service's state before the block, and start at 0,
    so an untrained network is the graph's regression. The log scale also moves by ``widening``
    times the service's log load. Subclasses differ in graph and encoder.
    """

    has_edges = True  # they also decide whose load a service shares
    uses_graph = True  # for its predictions
    learns_from_faults = True
    contrast_weight = 0.1

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.hidden_channels
        self.graph = self.make_graph()
        self.convolve = NeighbourGraphConv()
        self.embed = SeriesToService(sizes.n_metrics, sizes.n_nodes, N_FEATURES, width)
        self.head = ServiceToSeries(sizes.n_metrics, sizes.n_nodes, width, 3)
        self.project = nn.Linear(width, width)
        self.widening = nn.Parameter(torch.empty(sizes.n_metrics, sizes.n_nodes, 1, 1))

    def make_graph(self) -> StaticGraph:
        return StaticGraph(self.sizes.n_series, self.sizes.n_neighbours)

    @abstractmethod
    def encode(self, states: Tensor, memory: Memory) -> Tensor:
        """(node × batch, block, channel) in and out. Causal."""

    def forward(
        self, x: Tensor, memory: Memory | None = None, busy: Tensor | None = None
    ) -> Prediction:
        """``x`` is (series, row of the block, batch, block), in usual scales and NaN if missing.

        ``busy`` is (node, batch, block): the load over the usual one, on the log scale.
        Pass the same ``memory`` again to continue the sequence.
        """
        memory = {} if memory is None else memory
        for key in _NEXT:
            memory.pop(key, None)
        seen, x = x.clamp(1, 1).nan_to_num_(), cut(x)
        adjacency = edges = None
        if self.uses_graph:
            adjacency, slope = self.graph(x, memory)
            edges = adjacency * slope
        explained = self._explain(x, edges)
        features = summarise(x, (x - explained.detach()).mul_(seen))
        states = self.encode(self.embed(features), memory)
        probed = states if self.learns_from_faults else states.detach()
        gain, carried, log_scale = self._read_out(
            delayed(probed, memory, "states"), delayed(features[:, :1], memory, "residual", dim=3)
        )
        log_scale = self._widened(log_scale, busy)
        return Prediction(torch.addcmul(carried, explained, gain), log_scale, states, adjacency)

    def predict_unfinished(
        self, x: Tensor, memory: Memory, busy: Tensor | None = None
    ) -> Prediction:
        """As ``forward`` for one block, but the sequence stays before it.

        All that the block's rows share depends only on earlier blocks, so ``memory`` keeps it.
        """
        if "states" not in memory:
            return self(x, {}, busy)
        x = cut(x)
        if _NEXT[0] not in memory:
            adjacency, slope = self.graph(x, dict(memory))
            factors = self._read_out(memory["states"], memory["residual"])
            memory.update(zip(_NEXT, (adjacency, adjacency * slope, *factors), strict=True))
        adjacency, edges, gain, carried, log_scale = (memory[key] for key in _NEXT)
        mean = torch.addcmul(carried, self._explain(x, edges), gain)
        log_scale = self._widened(log_scale, busy)
        return Prediction(mean, log_scale, memory["states"], adjacency if self.uses_graph else None)

    def extra_loss(self, x: Tensor, rng: np.random.Generator) -> Tensor | float:
        """A training task of the encoder's own."""
        return 0.0

    def _explain(self, x: Tensor, edges: Tensor | None) -> Tensor:
        if not self.uses_graph:
            return torch.zeros_like(x)
        return self.convolve(x, self.graph.edge_index, edges)

    def _widened(self, log_scale: Tensor, busy: Tensor | None) -> Tensor:
        """Few requests make a wide spread."""
        if busy is None:
            return log_scale
        return log_scale + (self.widening * busy).clamp(-_MOST_WIDENING, _MOST_WIDENING).reshape_as(
            log_scale
        )

    def _read_out(self, states: Tensor, residual: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next block's factor on the convolution, its added term and its log scale."""
        gain, carry, log_scale = functional.softsign(self.head(states)).unsqueeze(2)
        carried = carry * residual.clamp(-_LARGEST_CARRIED, _LARGEST_CARRIED)
        return 1 + gain, carried, _MOST_LOG_SCALE * log_scale


def cut(x: Tensor) -> Tensor:
    return x.clamp(-LARGEST_INPUT, LARGEST_INPUT).nan_to_num_()


def summarise(x: Tensor, residual: Tensor) -> Tensor:
    """Each block's mean residual, and the mean sizes of the residual and of the input."""
    sums = [residual.sum(1), residual.abs().sum(1), x.abs().sum(1)]
    return torch.stack(sums, dim=1) / x.shape[1]
