"""Multi-head attention over a trailing window."""

import math

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, TrailingWindow, with_past


class WindowAttention(nn.Module):
    """Each step attends to the steps of its window: ``softmax(q k / √d + position) v`` by head.

    ``nn.MultiheadAttention`` would project each step once for every window that holds it, and
    needs a width that the heads divide. Here each head has ``ceil(channels / heads)`` channels.
    """

    def __init__(self, n_channels: int, n_heads: int, window_length: int) -> None:
        super().__init__()
        self.n_heads, self.window = n_heads, TrailingWindow(window_length)
        inner = n_heads * math.ceil(n_channels / n_heads)
        self.project = nn.Linear(n_channels, 3 * inner, bias=False)
        self.position = nn.Parameter(torch.empty(self.window.n_steps, n_heads, 1, 1, 1))
        self.output = nn.Linear(inner, n_channels)

    def forward(self, states: Tensor, memory: Memory) -> Tensor:
        """(sequence, time, channel) in and out."""
        n_sequences, n_steps, _ = states.shape
        # Heads are a few channels wide, so sums over them are far faster with channels first.
        projected = self.project.weight @ states.transpose(0, 1).flatten(0, 1).T
        by_head = projected.view(3, self.n_heads, -1, n_steps, n_sequences)
        history = with_past(by_head[1:], self.window.n_past, memory, "attention", dim=3)
        keys, values = zip(
            *(history.narrow(3, s, n_steps) for s in self.window.starts), strict=True
        )
        query = by_head[0] * by_head.shape[2] ** -0.5
        logits = torch.stack([(key * query).sum(1, keepdim=True) for key in keys])
        weights = (logits + self.position).softmax(0)
        mixed = sum(
            (w * v for w, v in zip(weights[1:], values[1:], strict=True)), weights[0] * values[0]
        )
        return (
            self.output(mixed.flatten(0, 1).flatten(1).T)
            .view(n_steps, n_sequences, -1)
            .transpose(0, 1)
        )
