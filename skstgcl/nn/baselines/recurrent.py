"""LSTM and BiLSTM: each service by itself, with weights shared by all."""

import torch
from torch import Tensor, nn

from skstgcl.nn.network import ServiceNetwork, Sizes
from skstgcl.nn.windows import Memory, TrailingWindow


class LSTMNetwork(ServiceNetwork):
    """Two layers, whose state carries on from block to block."""

    uses_graph = False

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = sizes.hidden_channels
        self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True)

    def encode(self, states: Tensor, memory: Memory) -> Tensor:
        carried = (memory["hidden"], memory["cell"]) if "hidden" in memory else None
        outputs, (memory["hidden"], memory["cell"]) = self.lstm(states, carried)
        return outputs


class BiLSTMNetwork(ServiceNetwork):
    """Runs through each block's trailing window in both directions, and joins the last states."""

    uses_graph = False

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = sizes.hidden_channels
        self.window = TrailingWindow(sizes.window_blocks)
        self.lstm = nn.LSTM(width, width, bidirectional=True, batch_first=True)
        self.join = nn.Linear(2 * width, width)

    def encode(self, states: Tensor, memory: Memory) -> Tensor:
        _, (last, _) = self.lstm(self.window(states, memory, "window").flatten(0, 1))
        return self.join(torch.cat(last.unbind(), dim=1)).view_as(states)
