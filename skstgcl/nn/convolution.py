"""Graph convolution for graphs whose nodes all have the same number of neighbours."""

from typing import Any

from torch import Tensor
from torch_geometric.nn import MessagePassing

from skstgcl.nn.linear import SharedLinear


class NeighbourGraphConv(MessagePassing):
    """``H + relu(A H Θ + H Φ + b)``. Edges come in blocks: all first neighbours, then second."""

    def __init__(self, width: int) -> None:
        super().__init__(node_dim=1)
        self.own = SharedLinear(width, width)
        self.others = SharedLinear(width, width, bias=False)

    def forward(self, states: Tensor, edges: Tensor, adjacency: Tensor) -> Tensor:
        """``edges`` is (2, neighbour × node), and ``adjacency`` (neighbour, node, batch, time)."""
        mixed = self.propagate(edges, x=states, adjacency=adjacency)
        return states + self.own(states).add_(self.others(mixed)).relu_()

    def propagate(self, edges: Tensor, **tensors: Tensor) -> Tensor:
        """Unless this is overridden, each process leaves a generated file in the temp folder."""
        return super().propagate(edges, **tensors)

    def message(self, x_j: Tensor, adjacency: Tensor) -> Tensor:
        return x_j.view(-1, *adjacency.shape).mul_(adjacency)

    def aggregate(self, inputs: Tensor) -> Any:
        return inputs.sum(1)
