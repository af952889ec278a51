"""Trailing windows that carry over from one call to the next, without being materialised."""

import torch
from torch import Tensor

Memory = dict[str, Tensor]
"""What a layer must recall to continue a sequence. Layers replace entries, never write to them."""


def with_past(rows: Tensor, n_past: int, memory: Memory, key: str) -> Tensor:
    """Put the ``n_past`` earlier rows before ``rows``. A new sequence has zeros for its past."""
    past = memory[key] if key in memory else rows.new_zeros(n_past, *rows.shape[1:])
    joined = torch.cat([past, rows])
    memory[key] = joined[len(rows) :].detach().clone()
    return joined


def window_sum(rows: Tensor, length: int) -> Tensor:
    """Sum each full window along time: ``length - 1`` fewer rows come out.

    Doubling, unlike a cumulative sum, keeps one huge value from costing later rows precision.
    """
    n_out = len(rows) - length + 1
    parts, used, width = [], 0, 1
    while width <= length:
        if length & width:
            parts.append(rows[used : used + n_out])
            used += width
        if 2 * width <= length:
            rows = rows[width:] + rows[:-width]
        width *= 2
    return sum(parts[1:], parts[0])
