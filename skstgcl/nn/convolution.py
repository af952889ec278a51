"""Graph convolution for graphs whose nodes all have the same number of neighbours."""

from typing import Any

from torch import Tensor
from torch_geometric.nn import MessagePassing


class NeighbourGraphConv(MessagePassing):
    """``x'_i = Σ_j e_ji x_j``, as ``SimpleConv``, but with weights that vary from block to block.

    Edges are in the order of ``StaticGraph.edge_index``, so a sum takes the place of a scatter.
    There is no self-loop and no second hop, by which a value could predict itself.
    """

    def __init__(self) -> None:
        super().__init__(node_dim=0)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        """``x`` is (series, row, batch, block), the weights (neighbour, series, batch, block)."""
        return self.propagate(edge_index, x=x, edge_weight=edge_weight)

    def propagate(self, edge_index: Tensor, **tensors: Tensor) -> Tensor:
        """Unless this is overridden, each process leaves a generated file in the temp folder."""
        return super().propagate(edge_index, **tensors)

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return x_j.unflatten(0, edge_weight.shape[:2]).mul_(edge_weight.unsqueeze(2))

    def aggregate(self, inputs: Tensor) -> Any:
        return inputs.sum(0)
