"""The network: metrics to node states, an encoder over them, and two heads."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skstgcl.nn.graph import CandidateGraph
from skstgcl.nn.heads import Forecaster, MetricEmbedding
from skstgcl.nn.linear import SharedLinear
from skstgcl.nn.windows import Memory, with_past

_LEANING = 1.0
"""Added to the log odds, so that doubtful states count too. Chosen on the benchmark cases."""


class Reading(NamedTuple):
    """The input beside its past. Each ends in (metric, node, batch, time)."""

    level: Tensor
    change: Tensor
    seen: Tensor
    has_error: Tensor
    per_step: Tensor  # turns a difference into usual steps, and an unknown one into 0
    last_level: Tensor
    past: Tensor  # level and seen, from a window before the first row to the last but one


class NetworkOutput(NamedTuple):
    """Each ends in (node, batch, time)."""

    level: Tensor  # for each metric: the deviation; 0 if missing
    seen: Tensor  # for each metric: 1 where observed
    error: Tensor  # for each metric: of the forecast, in usual steps; 0 if unknown
    change: Tensor  # the same for the step from the last row
    has_error: Tensor  # for each metric: 1 where this row and the last were both observed
    last_states: Tensor  # what the forecast was made from
    embedding: Tensor  # for each channel; of unit length
    adjacency: Tensor | None  # for each neighbour, if the encoder learns a graph


class NodeNetwork(nn.Module, ABC):
    """Causal throughout. Subclasses differ only in the encoder."""

    learns_from_faults = True
    graph: CandidateGraph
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
        self.window_length = window_length
        self.register_buffer("step_size", torch.empty(n_metrics, n_nodes, 1, 1))
        self.register_buffer("fault_direction", torch.empty(width, n_nodes, 1, 1))
        self.embed = MetricEmbedding(n_nodes, n_metrics, width)
        self.add_encoder(n_nodes, n_neighbours, width, n_heads)
        self.forecast = Forecaster(n_nodes, n_metrics, width, window_length)
        self.project = SharedLinear(width, width)

    def forward(self, deviation: Tensor, memory: Memory | None = None) -> NetworkOutput:
        """``deviation`` is (metric, node, batch, time), NaN where missing.

        Pass the same ``memory`` again to continue the sequence.
        """
        memory = {} if memory is None else memory
        level, change, seen, has_error, per_step, last_level, past = self.read(deviation, memory)
        states, signal = self.embed(level, change, seen)
        states, adjacency = self.encode(states, signal, memory)

        last_states = with_past(states, 1, memory, "states")[..., :-1].contiguous()
        error = (level - self.forecast(last_states, last_level, past)).mul_(per_step)
        embedding = self.project(states)
        embedding = embedding * (embedding * embedding).sum(0).add_(1e-12).rsqrt_()
        return NetworkOutput(
            level, seen, error, change, has_error, last_states, embedding, adjacency
        )

    def read(self, deviation: Tensor, memory: Memory) -> Reading:
        n_steps, length = deviation.shape[-1], self.window_length
        # A missing value is imputed as the expected one, which is a deviation of 0.
        now = torch.stack([deviation, deviation.clamp(1, 1)]).nan_to_num_()
        past = with_past(now, length, memory, "levels").narrow(-1, 0, n_steps + length - 1)
        level, seen = now.unbind()
        last_level, last_seen = past.narrow(-1, length - 1, n_steps).unbind()
        has_error = seen * last_seen
        per_step = has_error / self.step_size
        change = (level - last_level).mul_(per_step)
        return Reading(level, change, seen, has_error, per_step, last_level, past)

    @abstractmethod
    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        """Create the encoder's layers, and ``graph``."""

    @abstractmethod
    def encode(
        self, states: Tensor, signal: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor | None]:
        """Give the new states, and the adjacency."""

    def fault_odds(self, embedding: Tensor) -> Tensor:
        """Softplus of InfoNCE's log odds that each state is a faulty and not a normal one."""
        return functional.softplus((embedding * self.fault_direction).sum(0).add_(_LEANING))

    def extra_loss(self, deviation: Tensor, rng: np.random.Generator) -> Tensor | float:
        """A training task of the encoder's own."""
        return 0.0
