"""The trained network as plain arrays, and its use on NumPy rows. Loads torch at first use."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skstgcl._scoring.threads import threads_for

_NODE_ROWS_AT_ONCE = {"cpu": 16_384, "cuda": 1_000_000}
_ROWS_AT_ONCE = (32, 1024)

Memory = dict[str, Any]
"""What the network recalls of earlier rows: tensors on its device, or arrays once saved."""


class Encoded(NamedTuple):
    """Tensors on the network's device."""

    deviations: Any  # (3, metric, node, time): of level, forecast and step; 0 where unknown
    seen: Any  # the same shape: 1 where known
    fault: Any  # (1, node, time): softplus of InfoNCE's log odds of a fault
    adjacency: Any  # (neighbour, node, 1, time)


@dataclass(frozen=True)
class Encoder:
    architecture: str
    sizes: dict[str, int]
    weights: dict[str, np.ndarray]

    @cached_property
    def _networks(self) -> dict[str, Any]:
        return {}

    @property
    def neighbours(self) -> np.ndarray:
        """(node, neighbour)."""
        return self.weights["graph.neighbours"].T

    def rows_at_once(self, device: str) -> int:
        """Enough to spread the cost of each call, and few enough to stay in the cache."""
        budget = _NODE_ROWS_AT_ONCE["cpu" if device == "cpu" else "cuda"]
        width = self.sizes["n_nodes"] * (1 + self.sizes["n_metrics"] // 16)
        least, most = _ROWS_AT_ONCE
        return min(max(budget // width // least * least, least), most)

    def encode(self, deviation: np.ndarray, memory: Memory, device: str) -> tuple[Encoded, Memory]:
        """Continue the sequence that ``memory`` recalls, and return the memory after it."""
        import torch

        if device not in self._networks:
            from skstgcl.nn.weights import build

            self._networks[device] = build(self.architecture, self.sizes, self.weights, device)
        network = self._networks[device]
        with torch.inference_mode(), threads_for(self.sizes["n_nodes"]):
            memory = {key: torch.as_tensor(past, device=device) for key, past in memory.items()}
            rows = torch.as_tensor(deviation.transpose(1, 2, 0)[:, :, None], device=device)
            output = network(rows.contiguous(), memory)
            encoded = Encoded(
                torch.stack([output.level, output.error, output.change]).squeeze(3),
                torch.stack([output.seen, output.has_error, output.has_error]).squeeze(3),
                network.fault_odds(output.embedding).transpose(0, 1),
                output.adjacency,
            )
        return encoded, memory


def plain_memory(memory: Memory) -> dict[str, np.ndarray]:
    """The memory as arrays, which can be saved."""
    return {
        key: past if isinstance(past, np.ndarray) else past.cpu().numpy().copy()
        for key, past in memory.items()
    }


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
