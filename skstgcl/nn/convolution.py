"""Graph convolution for graphs whose nodes all have the same number of neighbours."""

from torch import Tensor, nn
from torch_geometric.utils import scatter


class NeighbourGraphConv(nn.Module):
    """``x'_i = Σ_j e_ji x_j``, as ``SimpleConv``, but with weights that vary from block to block.

    There is no self-loop and no second hop, by which a value could predict itself.
    """

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        """``x`` is (series, row, batch, block), the weights (neighbour, series, batch, block).

        Edges are in the order of ``StaticGraph.edge_index``.
        """
        source, target = edge_index
        neighbours = x.flatten(1).index_select(0, source).view(-1, *x.shape)
        messages = neighbours.mul_(edge_weight.unsqueeze(2)).view(len(source), -1)
        return scatter(messages, target, dim_size=len(x)).view_as(x)
