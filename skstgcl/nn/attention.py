"""Multi-head attention across services and time."""

import math

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, with_past

_ROWS_IN_CACHE = 4096


class SpaceTimeAttention(nn.Module):
    """Each node attends to its closest neighbours now, and to itself through the window.

    The window is read at its end, its middle and its start, so the cost does not grow with its
    length; the GRU's state covers the steps between. One projection gives keys and values.
    """

    def __init__(self, width: int, n_heads: int, window_length: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.head_width = math.ceil(width / n_heads)
        self.lags = sorted({0, window_length // 2, window_length - 1})
        self.query = nn.Linear(width, n_heads * self.head_width)
        self.content = nn.Linear(width, n_heads * self.head_width)
        self.output = nn.Linear(n_heads * self.head_width, width)

    def forward(self, states: Tensor, sources: Tensor, memory: Memory) -> Tensor:
        """``states`` is (time, batch, node, width); ``sources`` numbers its flattened rows."""
        n_steps, n_past = len(states), self.lags[-1]
        content = self.content(states)
        history = with_past(content, n_past, memory, "attention")
        past = [history[n_past - lag : n_past - lag + n_steps].flatten(0, 2) for lag in self.lags]
        content = content.flatten(0, 2)
        query = self.query(states).flatten(0, 2) / math.sqrt(self.head_width)

        # A product with this (head, channel) table sums each head's few channels far faster
        # than a reduction over so short an axis.
        heads = torch.eye(self.n_heads, dtype=states.dtype, device=states.device)
        heads = heads.repeat_interleave(self.head_width, dim=1)

        def mix(rows: slice) -> Tensor:
            tokens = [earlier[rows] for earlier in past]
            tokens += [content.index_select(0, column) for column in sources[rows].T]
            logits = torch.stack([heads @ (query[rows] * token).T for token in tokens])
            first, *others = (weight.T @ heads for weight in logits.softmax(dim=0))
            mixed = first * tokens[0]
            for weight, token in zip(others, tokens[1:], strict=True):
                mixed.addcmul_(weight, token)
            return mixed

        block = len(query) if query.is_cuda or query.requires_grad else _ROWS_IN_CACHE
        mixed = torch.cat([mix(slice(row, row + block)) for row in range(0, len(query), block)])
        return self.output(mixed).view_as(states)
