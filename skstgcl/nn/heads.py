"""Into and out of the node states, with weights for each node since services differ."""

import torch
from torch import Tensor, nn

from skstgcl.nn.windows import Memory, window_sum, with_past

_N_POOLED = 7
_SHORT_WINDOW = 4
_STARTING_GATES = (0.3, 0.2, 0.2)
_MOST_LOG_SCALE = 1.5


class NodeLinear(nn.Module):
    """A linear map of its own for each node, from several channels per metric or to them."""

    def __init__(self, n_nodes: int, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.node_weight = nn.Parameter(torch.empty(n_nodes, n_inputs, n_outputs))
        self.node_bias = nn.Parameter(torch.empty(n_nodes, 1, n_outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        """(time, batch, node, input) -> (time, batch, node, output)."""
        by_node = inputs.flatten(0, 1).transpose(0, 1)
        outputs = torch.baddbmm(self.node_bias, by_node, self.node_weight)
        return outputs.transpose(0, 1).unflatten(0, inputs.shape[:2])


class MetricEmbedding(nn.Module):
    """Turn a node's levels and first differences into its first state."""

    def __init__(self, n_nodes: int, n_metrics: int, width: int) -> None:
        super().__init__()
        self.own = NodeLinear(n_nodes, 2 * n_metrics, width)
        self.shared = nn.Linear(_N_POOLED, width, bias=False)

    def forward(self, level: Tensor, change: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Take (time, batch, metric, node). Give the states, and one signal for each node."""
        both = torch.stack([level, change], dim=2)
        size = (both.abs() / 2).log1p()
        both = size.copysign(both)
        count = seen.sum(2, keepdim=True)
        divisor = count.clamp(min=1)
        mean = both.sum(3) / divisor
        pooled = torch.cat([mean, size.sum(3) / divisor, size.amax(3), 1 - count / divisor], dim=2)
        own = self.own(both.permute(0, 1, 4, 3, 2).flatten(3))
        return self.shared(pooled.mT.contiguous()) + own, mean[:, :, 0]


class Forecaster(nn.Module):
    """Forecast each series as a mix of its last value and two window means.

    The state only sets the mix, so the forecast holds at levels that training never reached.
    """

    def __init__(self, n_nodes: int, n_metrics: int, width: int, window_length: int) -> None:
        super().__init__()
        self.window_length = window_length
        self.own = NodeLinear(n_nodes, width, 4 * n_metrics)
        self.shared = nn.Linear(width, 4)

    def forward(
        self, states: Tensor, level: Tensor, seen: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor]:
        """Give each row's forecast from the rows before it, and the log of its expected error."""
        own = self.own(states).unflatten(3, (-1, 4)).permute(4, 0, 1, 3, 2).contiguous()
        *gates, log_scale = own + self.shared(states).permute(3, 0, 1, 2).contiguous().unsqueeze(3)
        history = with_past(torch.stack([level, seen], 1), self.window_length - 1, memory, "means")
        means = [level]
        for length in (min(_SHORT_WINDOW, self.window_length), self.window_length):
            total, count = window_sum(history[self.window_length - length :], length).unbind(1)
            means.append(total / count.clamp(min=1))
        terms = [(g + start) * m for g, start, m in zip(gates, _STARTING_GATES, means, strict=True)]
        ahead = torch.stack([sum(terms[1:], terms[0]), _MOST_LOG_SCALE * log_scale.tanh()], dim=1)
        forecast, log_scale = with_past(ahead, 1, memory, "forecast")[:-1].unbind(1)
        return forecast, log_scale
