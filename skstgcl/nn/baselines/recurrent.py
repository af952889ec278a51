"""LSTM and BiLSTM: each node by itself, with weights shared by all."""

import torch
from torch import Tensor, nn

from skstgcl.nn.baselines.window import TrailingWindow
from skstgcl.nn.graph import CandidateGraph
from skstgcl.nn.linear import SharedLinear
from skstgcl.nn.network import NodeNetwork
from skstgcl.nn.windows import Memory


class LSTMNetwork(NodeNetwork):
    """Two layers, whose state carries on from row to row."""

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        self.graph = CandidateGraph(n_nodes, n_neighbours)
        self.lstm = nn.LSTM(width, width, num_layers=2)

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, None]:
        by_time = states.transpose(0, 3)
        carried = (memory["hidden"], memory["cell"]) if "hidden" in memory else None
        outputs, (memory["hidden"], memory["cell"]) = self.lstm(by_time.flatten(1, 2), carried)
        return states + outputs.view(by_time.shape).transpose(0, 3), None


class BiLSTMNetwork(NodeNetwork):
    """Runs through each row's trailing window in both directions, and joins the last states."""

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        self.graph = CandidateGraph(n_nodes, n_neighbours)
        self.window = TrailingWindow(self.window_length)
        self.lstm = nn.LSTM(width, width, bidirectional=True)
        self.join = SharedLinear(2 * width, width)

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, None]:
        windows = self.window(states, memory, "window").flatten(2).permute(1, 2, 0)
        _, (last, _) = self.lstm(windows)
        return states + self.join(torch.cat(last.unbind(), dim=1).T).view_as(states), None
