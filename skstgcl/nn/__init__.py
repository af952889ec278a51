"""The network and its losses. Tensors only; the axes are (channel, node, batch, time)."""

from skstgcl.nn.attention import SpaceTimeAttention
from skstgcl.nn.convolution import NeighbourGraphConv
from skstgcl.nn.graph import AdaptiveGraph
from skstgcl.nn.losses import forecast_loss, info_nce
from skstgcl.nn.spatiotemporal import STGraphNetwork

__all__ = [
    "AdaptiveGraph",
    "NeighbourGraphConv",
    "STGraphNetwork",
    "SpaceTimeAttention",
    "forecast_loss",
    "info_nce",
]
