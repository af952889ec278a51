"""Multi-head attention across services and time."""

import math

import torch
from torch import Tensor, nn

from skstgcl.nn.linear import SharedLinear
from skstgcl.nn.windows import Memory, with_past


def attend(query: Tensor, keys: Tensor, values: Tensor, n_heads: int) -> Tensor:
    """Scaled dot-product attention of (channel, ...) to (token, channel, ...), which broadcast."""
    n_tokens, n_channels, *rest = keys.shape
    by_head = (n_tokens, n_heads, n_channels // n_heads, *rest)
    logits = (keys * query).view(*by_head[:3], *query.shape[1:]).sum(2, keepdim=True)
    weights = logits.mul_(by_head[2] ** -0.5).softmax(0)
    return (weights * values.view(by_head)).sum(0).flatten(0, 1)


class SpaceTimeAttention(nn.Module):
    """Each node attends to its closest neighbours now, and to itself earlier in the window.

    The window is read at its middle and its start, so the cost does not grow with its length; the
    GRU's state covers the steps between. One projection gives keys and values.
    """

    def __init__(self, width: int, n_heads: int, window_length: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.lags = sorted({window_length // 2, window_length - 1})
        inner = n_heads * math.ceil(width / n_heads)
        self.project = SharedLinear(width, 2 * inner)
        self.output = SharedLinear(inner, width, bias=False)

    def forward(self, states: Tensor, neighbours: Tensor, memory: Memory) -> Tensor:
        """``states`` is (width, node, batch, time), and ``neighbours`` (neighbour, node)."""
        n_steps, n_past = states.shape[-1], self.lags[-1]
        query, content = self.project(states).chunk(2)
        history = with_past(content, n_past, memory, "attention")
        tokens = [history.narrow(-1, n_past - lag, n_steps) for lag in self.lags]
        tokens += [content.index_select(1, nodes) for nodes in neighbours.unbind()]
        stacked = torch.stack(tokens)
        return self.output(attend(query, stacked, stacked, self.n_heads))
