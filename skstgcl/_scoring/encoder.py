"""The trained network as plain arrays, and its use on NumPy rows. Loads torch at first use."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

_NODE_ROWS_AT_ONCE = {"cpu": 24_576, "cuda": 1_000_000}
_MOST_ROWS_AT_ONCE = 1024


class Encoded(NamedTuple):
    error: np.ndarray  # (time, metric, node), NaN where unknown
    change: np.ndarray  # the same
    fault: np.ndarray  # (time, node), NaN for a silent node
    adjacency: np.ndarray  # (time, node, neighbour)


@dataclass(frozen=True)
class Encoder:
    sizes: dict[str, int]
    weights: dict[str, np.ndarray]

    @cached_property
    def _networks(self) -> dict[str, Any]:
        return {}

    def rows_at_once(self, device: str) -> int:
        """Enough to spread the cost of each call, and few enough to bound the memory."""
        budget = _NODE_ROWS_AT_ONCE["cpu" if device == "cpu" else "cuda"]
        width = self.sizes["n_nodes"] * (1 + self.sizes["n_metrics"] // 16)
        return int(np.clip(budget // width, 8, _MOST_ROWS_AT_ONCE))

    def encode(
        self, deviation: np.ndarray, memory: dict[str, np.ndarray], device: str
    ) -> tuple[Encoded, dict[str, np.ndarray]]:
        """Continue the sequence that ``memory`` recalls, and return the memory after it."""
        import torch

        from skstgcl.nn import weights

        if device not in self._networks:
            self._networks[device] = weights.build(self.sizes, self.weights, device).eval()
        network = self._networks[device]
        with torch.inference_mode():
            tensors = {key: torch.tensor(past, device=device) for key, past in memory.items()}
            rows = torch.from_numpy(deviation).to(device).unsqueeze(1)
            output = network(rows, tensors)
            fault = torch.nn.functional.softplus(network.fault_logit(output.embedding))
            # Dividing by a mask of 0 and 1 turns what is unknown, and so 0, into NaN.
            known = (output.error / output.has_error, output.change / output.has_error)
            error, change, fault_odds, adjacency = (
                tensor[:, 0].cpu().numpy() for tensor in (*known, fault, output.adjacency)
            )
        fault_odds[np.isnan(deviation).all(axis=1)] = np.nan
        after = {key: past.cpu().numpy() for key, past in tensors.items()}
        return Encoded(error, change, fault_odds, adjacency), after


def choose_device(device: str, *, must_exist: bool) -> str:
    """Scoring falls back to the CPU, so that a model fitted on a GPU works anywhere."""
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" or (torch.device(device).index or 0) < torch.cuda.device_count():
        return device
    if must_exist:
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use 'auto' or 'cpu'.")
    warnings.warn(f"device={device!r} is not available; scoring on the CPU.", stacklevel=2)
    return "cpu"
