"""The GRU over time."""

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory


class NodeGRU(nn.Module):
    """One GRU shared by all nodes, whose state carries over between calls."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        """(time, batch, node, width) in and out."""
        sequences = inputs.flatten(1, 2)
        state = memory["gru"] if "gru" in memory else torch.zeros_like(sequences[0])
        if inputs.is_cuda:
            states = self.gru(sequences, state.unsqueeze(0))[0]
        else:
            states = self._channels_first(sequences, state)
        memory["gru"] = states[-1].detach().clone()
        return states.view_as(inputs)

    def _channels_first(self, sequences: Tensor, state: Tensor) -> Tensor:
        """``nn.GRU``'s equations. Its CPU kernel does not vectorise gates as narrow as ours."""
        input_weight, state_weight, input_bias, state_bias = self.gru.parameters()
        width = self.gru.hidden_size
        gate_weight, new_weight = state_weight.split([2 * width, width])
        gate_bias, new_bias = state_bias.unsqueeze(1).split([2 * width, width])
        bias = input_bias.unsqueeze(1) + torch.cat([gate_bias, torch.zeros_like(new_bias)])
        driven = torch.bmm(input_weight.expand(len(sequences), -1, -1), sequences.mT)
        driven += bias.expand(-1, len(state)).contiguous()
        new_bias = new_bias.expand(-1, len(state)).contiguous()
        # Without gradients each step may overwrite its inputs, which saves two allocations.
        addmm = Tensor.addmm if driven.requires_grad else Tensor.addmm_
        addcmul = Tensor.addcmul if driven.requires_grad else Tensor.addcmul_
        state, states = state.T.contiguous(), []
        for gate_input, new_input in zip(*driven.split([2 * width, width], dim=1), strict=True):
            gates = addmm(gate_input, gate_weight, state).sigmoid_()
            reset, keep = gates.split_with_sizes((width, width))
            new = addcmul(new_input, reset, torch.addmm(new_bias, new_weight, state)).tanh_()
            state = torch.lerp(new, state, keep)
            states.append(state)
        return torch.stack(states).mT.contiguous()
