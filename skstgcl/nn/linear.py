"""Linear maps of the first axis, which with few channels is several times faster than the last."""

import torch
from torch import Tensor, nn


class SharedLinear(nn.Module):
    """The same map for every node."""

    def __init__(self, n_inputs: int, n_outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_outputs, n_inputs))
        self.bias = nn.Parameter(torch.empty(n_outputs, 1)) if bias else None

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias, columns = self.weight, self.bias, inputs.flatten(1)
        outputs = weight.mm(columns) if bias is None else torch.addmm(bias, weight, columns)
        return outputs.view(-1, *inputs.shape[1:])


class NodeLinear(nn.Module):
    """A map of its own for each node, since services differ.

    Channels may have several axes, which lets ``partial_fit`` add metrics at the end of theirs.
    """

    def __init__(self, n_nodes: int, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> None:
        super().__init__()
        self.outputs = outputs
        self.node_weight = nn.Parameter(torch.empty(n_nodes, *outputs, *inputs))
        self.node_bias = nn.Parameter(torch.empty(n_nodes, *outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        """(*input, node, batch, time) -> (*output, node, batch, time)."""
        n_nodes, n_sequences, n_steps = inputs.shape[-3:]
        by_node = inputs.reshape(-1, n_nodes, n_steps * n_sequences).transpose(0, 1)
        weight = self.node_weight.view(n_nodes, -1, by_node.shape[1])
        outputs = torch.baddbmm(self.node_bias.view(n_nodes, -1, 1), weight, by_node)
        return outputs.transpose(0, 1).view(*self.outputs, n_nodes, n_sequences, n_steps)
