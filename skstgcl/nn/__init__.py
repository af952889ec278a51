"""The network and its losses. Tensors only: nodes come first, and channels last."""

from skstgcl.nn.attention import WindowAttention
from skstgcl.nn.convolution import NeighbourGraphConv
from skstgcl.nn.graph import AdaptiveGraph
from skstgcl.nn.losses import info_nce, student_t_loss
from skstgcl.nn.spatiotemporal import STGraphNetwork

__all__ = [
    "AdaptiveGraph",
    "NeighbourGraphConv",
    "STGraphNetwork",
    "WindowAttention",
    "info_nce",
    "student_t_loss",
]
