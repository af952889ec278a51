"""Trailing windows that carry over from one call to the next, without being materialised."""

import torch
from torch import Tensor

Memory = dict[str, Tensor]
"""What a layer must recall to continue a sequence. Layers replace entries, never write to them."""


def with_past(rows: Tensor, n_past: int, memory: Memory, key: str) -> Tensor:
    """Put the ``n_past`` earlier rows before ``rows``. A new sequence has zeros for its past."""
    past = memory[key] if key in memory else rows.new_zeros(*rows.shape[:-1], n_past)
    joined = torch.cat([past, rows], -1)
    memory[key] = joined.narrow(-1, rows.shape[-1], n_past)
    return joined


def window_sum(rows: Tensor, length: int) -> Tensor:
    """Sum each full window along time: ``length - 1`` fewer rows come out.

    Doubling, unlike a cumulative sum, keeps one huge value from costing later rows precision.
    """
    n_out = rows.shape[-1] - length + 1
    if n_out == 1:
        return rows.sum(-1, keepdim=True)
    parts, used, width = [], 0, 1
    while width <= length:
        if length & width:
            parts.append(rows.narrow(-1, used, n_out))
            used += width
        if 2 * width <= length:
            rows = rows[..., width:] + rows[..., :-width]
        width *= 2
    return sum(parts[1:], parts[0])
