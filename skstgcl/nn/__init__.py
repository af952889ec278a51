"""The network and its losses. Tensors only: nodes come first, and channels last."""

import warnings

import torch  # noqa: F401  first, so that the filters which it sets outlast the block below

with warnings.catch_warnings():
    # torch-geometric scripts a few functions as it loads. Our users can do nothing about that.
    warnings.filterwarnings("ignore", "`torch.jit.script` is")
    import torch_geometric  # noqa: F401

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
