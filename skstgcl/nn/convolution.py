"""Graph convolution for graphs whose nodes all have the same number of neighbours."""

from typing import Any

from torch import Tensor
from torch.nn import functional
from torch_geometric.nn.conv import GraphConv


class NeighbourGraphConv(GraphConv):
    """torch-geometric's ``GraphConv``, with edges given as (node, neighbour) tables.

    Such tables let one kernel gather, weigh and add the messages, so none is ever stored.
    """

    def propagate(self, edge_index: Tensor, size: Any = None, **kwargs: Any) -> Tensor:
        return functional.embedding_bag(
            edge_index, kwargs["x"][0], per_sample_weights=kwargs["edge_weight"], mode="sum"
        )
