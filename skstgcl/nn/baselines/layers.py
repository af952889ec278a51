"""The layers of the GNN and GAT baselines, on a list of edges.

torch-geometric's own ``GraphConv`` and ``GATConv`` cannot be constructed on Python 3.15, and its
dense layers cost the square of the services. The parameters have the names that those give them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter, softmax


class MeanGraphConv(nn.Module):
    """``x'_i = W_1 x_i + W_2 mean_j x_j + b``. Rows are (node, channel)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lin_rel = nn.Linear(width, width)
        self.lin_root = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index
        mean = scatter(x[source], target, dim_size=len(x), reduce="mean")
        return self.lin_rel(mean) + self.lin_root(x)


class GraphAttention(nn.Module):
    """``x'_i = R x_i + Σ_j softmax_j(LeakyReLU(s · W x_j + t · W x_i)) W x_j + b``, by head.

    Heads are concatenated where they divide the width, and otherwise averaged.
    """

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.concatenates = width % n_heads == 0
        channels = width // n_heads if self.concatenates else width
        self.att_src = nn.Parameter(torch.empty(1, n_heads, channels))
        self.att_dst = nn.Parameter(torch.empty(1, n_heads, channels))
        self.bias = nn.Parameter(torch.empty(width))
        self.lin = nn.Linear(width, n_heads * channels, bias=False)
        self.res = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index
        heads = self.lin(x).view(len(x), *self.att_src.shape[1:])  # (node, head, channel)
        logits = (heads * self.att_src).sum(2)[source] + (heads * self.att_dst).sum(2)[target]
        weights = softmax(functional.leaky_relu(logits, 0.2), target, num_nodes=len(x))
        mixed = scatter(heads[source] * weights.unsqueeze(2), target, dim_size=len(x))
        return self.res(x) + (mixed.flatten(1) if self.concatenates else mixed.mean(1)) + self.bias
