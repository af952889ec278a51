"""Into and out of the node states."""

import torch
from torch import Tensor, nn

from skstgcl.nn.linear import NodeLinear, SharedLinear
from skstgcl.nn.windows import window_sum

_SHORT_WINDOW = 4
_N_POOLED = 7
_MOST_LOG_SCALE = 1.5


class MetricEmbedding(nn.Module):
    """Turn a node's levels and first differences into its first state."""

    def __init__(self, n_nodes: int, n_metrics: int, width: int) -> None:
        super().__init__()
        self.own = NodeLinear(n_nodes, (2, n_metrics), (width,))
        self.shared = SharedLinear(_N_POOLED, width, bias=False)

    def forward(self, level: Tensor, change: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Take (metric, node, batch, time). Give the states, and one signal for each node."""
        both = torch.stack([level, change])
        size = both.abs().mul_(0.5).log1p_()
        both = size.copysign(both)
        count = seen.sum(0, keepdim=True)
        divisor = count.clamp(min=1)
        means = torch.cat([both.sum(1), size.sum(1), divisor - count]).div_(divisor)
        return self.shared(torch.cat([means, size.amax(1)])).add_(self.own(both)), means[0]


class Forecaster(nn.Module):
    """Forecast each series as a mix of its last value and two window means.

    The state only sets the mix, so the forecast holds at levels that training never reached.
    """

    def __init__(self, n_nodes: int, n_metrics: int, width: int, window_length: int) -> None:
        super().__init__()
        self.lengths = (min(_SHORT_WINDOW, window_length), window_length)
        self.own_gates = NodeLinear(n_nodes, (width,), (3, n_metrics))
        self.shared_gates = SharedLinear(width, 3)
        self.own_scale = NodeLinear(n_nodes, (width,), (n_metrics,))
        self.shared_scale = SharedLinear(width, 1)

    def forward(self, last_states: Tensor, last_level: Tensor, past: Tensor) -> Tensor:
        """``past`` stacks the levels and where they were seen, from a window before the first."""
        short, long = self.lengths
        recent = past.narrow(-1, long - short, past.shape[-1] - long + short)
        gates = self.own_gates(last_states) + self.shared_gates(last_states).unsqueeze(1)
        last_gate, *mean_gates = gates.unbind()
        forecast = last_level * last_gate
        for gate, rows, length in zip(mean_gates, (recent, past), self.lengths, strict=True):
            total, count = window_sum(rows, length).unbind()
            forecast = torch.addcmul(forecast, gate, total / count.clamp(min=1))
        return forecast

    def log_scale(self, last_states: Tensor) -> Tensor:
        """The log of the error that it expects. Only training needs it."""
        logit = self.shared_scale(last_states) + self.own_scale(last_states)
        return _MOST_LOG_SCALE * (2 * (2 * logit).sigmoid() - 1)
