"""The GRU over time."""

import torch
from torch import Tensor, nn

from skstgcl.nn.linear import SharedLinear
from skstgcl.nn.windows import Memory, window_sum, with_past

DILATION = 4


class NodeGRU(nn.Module):
    """One GRU shared by all nodes, whose state carries over between calls.

    It is dilated: a row continues the state from ``DILATION`` rows before it, so that many rows
    take their step at once. Beside its own input it reads the mean input since then, and so skips
    nothing. ``nn.GRU``'s CPU kernel does not vectorise gates as narrow as ours.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.drive = SharedLinear(2 * width, 3 * width)
        self.recall_weight = nn.Parameter(torch.empty(3 * width, width))

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        """(width, node, batch, time) in and out."""
        width, n_nodes, n_sequences, n_steps = inputs.shape
        n_carried = DILATION * n_sequences * n_nodes
        state = memory["gru"] if "gru" in memory else inputs.new_zeros(width, n_carried)
        recent = window_sum(with_past(inputs, DILATION - 1, memory, "gru inputs"), DILATION)
        both = torch.cat([inputs, recent * (1 / DILATION)])
        driven = self.drive(both.transpose(1, 3).reshape(2 * width, -1))
        weight, minus_one, states = self.recall_weight, inputs.new_full((), -1), [state]
        sizes = (2 * width, width)
        steps = [driven.split_with_sizes(sizes)]
        if n_steps > DILATION:
            steps = list(zip(*(part.split(n_carried, dim=1) for part in steps[0]), strict=True))
        for gate_input, new_input in steps:
            if new_input.shape[1] < n_carried:
                state = state[:, : new_input.shape[1]]
            gate_recall, new_recall = weight.mm(state).split_with_sizes(sizes)
            reset, keep = (gate_input + gate_recall).sigmoid_().split_with_sizes((width, width))
            new = torch.addcmul(new_input, reset, new_recall).sigmoid_()
            # This is tanh(x / 2). Some processors take eight times as long for tanh itself.
            state = torch.lerp(minus_one.add(new, alpha=2), state, keep)
            states.append(state)
        joined = torch.cat(states, dim=1)
        memory["gru"] = joined[:, -n_carried:]
        by_time = joined[:, n_carried:].view(width, n_steps, n_sequences, n_nodes)
        return by_time.transpose(1, 3).contiguous()
