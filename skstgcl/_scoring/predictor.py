"""The trained network as plain arrays, and its use on NumPy rows. Loads torch at first use."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skstgcl._scoring.threads import threads_for
from skstgcl._validation.clock import BLOCK

_CELLS_AT_ONCE = {"cpu": 800_000, "cuda": 6_000_000}
_ROWS_AT_ONCE = (32, 768)

Memory = dict[str, Any]
"""What the network recalls of earlier rows: tensors on its device, or arrays once saved."""


class Predicted(NamedTuple):
    mean: np.ndarray  # (time, metric, node), on the baseline's log scale
    spread: np.ndarray  # the same shape: a factor on the residual's usual scale
    adjacency: Any  # a (neighbour, series, 1, block) tensor, or None


@dataclass(frozen=True)
class Predictor:
    architecture: str
    sizes: dict[str, int]
    weights: dict[str, np.ndarray]
    scale: np.ndarray  # (metric, node): the network's unit of deviation

    @cached_property
    def _networks(self) -> dict[str, Any]:
        return {}

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(neighbour, metric, node): the service of each edge's source; its own for no edge."""
        return self.weights["graph.sources"].reshape(-1, *self.scale.shape) % self.scale.shape[1]

    def rows_at_once(self, device: str) -> int:
        """Enough to spread the cost of each call, and few enough to keep the memory small."""
        budget = _CELLS_AT_ONCE["cpu" if device == "cpu" else "cuda"]
        least, most = _ROWS_AT_ONCE
        return min(max(budget // self.scale.size // least * least, least), most)

    def apply(self, deviation: np.ndarray, memory: Memory, device: str) -> tuple[Predicted, Memory]:
        """Continue the sequence that ``memory`` recalls. A last, partial block spoils it."""
        import torch

        if device not in self._networks:
            from skstgcl.nn.weights import Sizes, build

            sizes = Sizes(**self.sizes)
            self._networks[device] = build(self.architecture, sizes, self.weights, device)
        with torch.inference_mode(), threads_for(self.sizes["n_nodes"]):
            memory = {key: torch.as_tensor(past, device=device) for key, past in memory.items()}
            x = torch.as_tensor(in_blocks((deviation / self.scale)[None]), device=device)
            output = self._networks[device](x, memory, is_finished=len(deviation) >= BLOCK)
            mean, spread = output.mean.cpu().numpy(), output.log_scale.exp_().cpu().numpy()
        n_rows, shape = len(deviation), (-1, *self.scale.shape)
        mean = np.ascontiguousarray(mean.T).reshape(shape)[:n_rows] * self.scale
        spread = np.ascontiguousarray(spread.T).reshape(shape).repeat(BLOCK, axis=0)[:n_rows]
        return Predicted(mean, spread, output.adjacency), memory


def in_blocks(sequences: np.ndarray) -> np.ndarray:
    """(batch, time, metric, node) -> the network's (series, row, batch, block), padded with NaN."""
    n_sequences, n_rows = sequences.shape[:2]
    rows = sequences.reshape(n_sequences, n_rows, -1)
    if n_rows % BLOCK:
        padding = np.full((n_sequences, -n_rows % BLOCK, rows.shape[2]), np.nan, np.float32)
        rows = np.concatenate([rows, padding], axis=1)
    blocks = rows.reshape(n_sequences, -1, BLOCK, rows.shape[2])
    return np.ascontiguousarray(blocks.transpose(3, 2, 0, 1))


def choose_device(device: str, *, must_exist: bool) -> str:
    """Scoring falls back to the CPU, so that a model fitted on a GPU works anywhere."""
    import torch

    # A machine can count a GPU on which CUDA cannot start.
    n_devices = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda" if n_devices else "cpu"
    if device == "cpu" or (torch.device(device).index or 0) < n_devices:
        return device
    if must_exist:
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use 'auto' or 'cpu'.")
    warnings.warn(f"device={device!r} is not available; scoring on the CPU.", stacklevel=2)
    return "cpu"
