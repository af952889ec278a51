"""Linear maps between a service's series and its state."""

import torch
from torch import Tensor, nn


class SeriesToService(nn.Module):
    """``h_n = Σ_m x_mn (W + W_mn) + b_n``: a map that all series share, and one of each's own."""

    def __init__(self, n_metrics: int, n_nodes: int, n_features: int, n_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_features, n_channels))
        self.own = nn.Parameter(torch.empty(n_nodes, n_metrics, n_features, n_channels))
        self.bias = nn.Parameter(torch.empty(n_nodes, 1, n_channels))

    def forward(self, features: Tensor) -> Tensor:
        """(series, feature, batch, time) -> (node × batch, time, channel)."""
        n_nodes, n_metrics, n_features, n_channels = self.own.shape
        by_node = features.view(n_metrics, n_nodes, n_features, -1).transpose(0, 1).flatten(1, 2)
        weight = (self.own + self.weight / n_metrics**0.5).flatten(1, 2)
        states = torch.baddbmm(self.bias, by_node.mT, weight)
        return states.view(-1, features.shape[-1], n_channels)


class ServiceToSeries(nn.Module):
    """``y_mn = (W + W_mn) h_n + b_mn``. It starts at 0."""

    def __init__(self, n_metrics: int, n_nodes: int, n_channels: int, n_outputs: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.empty(n_outputs, n_channels))
        self.own = nn.Parameter(torch.empty(n_nodes, n_metrics, n_outputs, n_channels))
        self.bias = nn.Parameter(torch.empty(n_nodes, n_metrics, n_outputs, 1))

    def forward(self, states: Tensor) -> Tensor:
        """(node × batch, time, channel) -> (output, series, batch, time)."""
        n_nodes, n_metrics, n_outputs, n_channels = self.own.shape
        # A series' own map has far less data than the shared one, and so moves more slowly.
        weight = (self.own / n_channels + self.shared).flatten(1, 2)
        by_node = states.reshape(n_nodes, -1, n_channels)
        outputs = torch.baddbmm(self.bias.flatten(1, 2), weight, by_node.mT)
        by_output = outputs.view(n_nodes, n_metrics, n_outputs, -1).transpose(0, 2)
        return by_output.reshape(n_outputs, n_metrics * n_nodes, -1, states.shape[1])
