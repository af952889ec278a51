"""The trailing window of each row, for encoders that read it as a sequence of its own."""

import numpy as np
import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, with_past

_MOST_STEPS = 8


class TrailingWindow(nn.Module):
    """Reads up to eight evenly spaced steps, since each row pays for every step of its window.

    A state holds a level and a difference, so at the default length these cover every row.
    """

    def __init__(self, window_length: int) -> None:
        super().__init__()
        self.n_past = window_length - 1
        self.n_steps = min(window_length, _MOST_STEPS)
        stride = window_length / self.n_steps
        self.starts = (np.arange(1, self.n_steps + 1) * stride - 1).round().astype(int).tolist()

    def forward(self, states: Tensor, memory: Memory, key: str) -> Tensor:
        """(channel, node, batch, time) -> (channel, step, node, batch, time); the row is last."""
        history = with_past(states, self.n_past, memory, key)
        return torch.stack([history.narrow(-1, s, states.shape[-1]) for s in self.starts], dim=1)
