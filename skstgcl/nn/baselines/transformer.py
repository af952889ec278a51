"""Transformer and BERT: each node attends through its own trailing window."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skstgcl.nn.attention import attend
from skstgcl.nn.baselines.window import TrailingWindow
from skstgcl.nn.graph import CandidateGraph
from skstgcl.nn.linear import NodeLinear, SharedLinear
from skstgcl.nn.network import NodeNetwork
from skstgcl.nn.windows import Memory

_MASKED_SHARE = 0.15


def normalise(states: Tensor) -> Tensor:
    """Layer normalisation of the first axis. The linear map after it supplies gain and bias."""
    centred = states - states.mean(0)
    return centred * (centred.square().mean(0) + 1e-5).rsqrt()


class Block(nn.Module):
    """Self-attention and a feed-forward layer, each with normalisation before and a residual."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        inner = n_heads * math.ceil(width / n_heads)
        self.query = SharedLinear(width, inner)
        self.keys_and_values = SharedLinear(width, 2 * inner)
        self.output = SharedLinear(inner, width)
        self.expand = SharedLinear(width, 2 * width)
        self.contract = SharedLinear(2 * width, width)

    def forward(self, states: Tensor, window: Tensor) -> Tensor:
        """Each of (width, query, ...) attends to all of (width, step, ...)."""
        content = self.keys_and_values(normalise(window)).transpose(0, 1).unsqueeze(2)
        keys, values = content.chunk(2, dim=1)
        mixed = attend(self.query(normalise(states)), keys, values, self.n_heads)
        states = states + self.output(mixed)
        return states + self.contract(self.expand(normalise(states)).relu())


class TransformerNetwork(NodeNetwork):
    """Two causal blocks, with learned positions counted back from the row."""

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        self.graph = CandidateGraph(n_nodes, n_neighbours)
        self.window = TrailingWindow(self.window_length)
        self.position_weight = nn.Parameter(torch.empty(width, self.window.n_steps))
        self.blocks = nn.ModuleList(Block(width, n_heads) for _ in range(2))

    def placed(self, window: Tensor) -> Tensor:
        return window + self.position_weight[:, :, None, None, None]

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, None]:
        for number, block in enumerate(self.blocks):
            window = self.placed(self.window(states, memory, f"window {number}"))
            states = block(states.unsqueeze(1), window).squeeze(1)
        return states, None


class BERTNetwork(TransformerNetwork):
    """Two bidirectional blocks within each row's window, which also learn to fill masked steps."""

    def add_encoder(self, n_nodes: int, n_neighbours: int, width: int, n_heads: int) -> None:
        super().add_encoder(n_nodes, n_neighbours, width, n_heads)
        self.mask_token = nn.Parameter(torch.empty(width, 1, 1, 1, 1))
        self.restore = NodeLinear(n_nodes, (width,), (len(self.step_size),))

    def encode(self, states: Tensor, signal: Tensor, memory: Memory) -> tuple[Tensor, None]:
        first, last = self.blocks
        window = self.placed(self.window(states, memory, "window"))
        window = first(window, window)
        return last(window[:, -1:], window).squeeze(1), None

    def extra_loss(self, deviation: Tensor, rng: np.random.Generator) -> Tensor:
        """Hide steps, and restore their compressed levels from both sides of each window."""
        shape = (deviation.shape[2], deviation.shape[3])
        hidden = torch.as_tensor(rng.random(shape) < _MASKED_SHARE).to(deviation, non_blocking=True)
        # Hiding the values, not only their states, keeps the next step's difference from leaking.
        states = self.embed(*self.read(deviation.masked_fill(hidden > 0, torch.nan), {})[:3])[0]

        def windows(values: Tensor) -> Tensor:
            """Those that end a window's length apart, up to the last row."""
            first = (values.shape[-1] - 1) % self.window_length
            return self.window(values, {}, "")[..., first :: self.window_length]

        is_hidden, target = windows(hidden[None, None]), windows(deviation)
        window = self.placed(torch.lerp(windows(states), self.mask_token, is_hidden))
        for block in self.blocks:
            window = block(window, window)
        restored = self.restore(window.transpose(1, 2).flatten(2, 3))
        restored = restored.unflatten(2, (self.window.n_steps, -1)).transpose(1, 2)
        errors = functional.huber_loss(restored, target.nan_to_num().asinh(), reduction="none")
        weight = is_hidden * ~target.isnan()
        return (errors * weight).sum() / weight.sum().clamp(min=1)
