"""The trained network as plain arrays, and its use on rows. Loads torch at first use."""

__lazy_modules__ = ["skstgcl.nn.weights", "torch"]

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from skstgcl._arrays import HOST, Array, beside, contiguous, namespace, to_device
from skstgcl._blocks import BLOCK, in_blocks
from skstgcl._scoring.threads import threads_for
from skstgcl.nn.weights import Sizes, build

_CELLS_AT_ONCE = (350_000, 6_000_000)  # on the CPU and on a GPU
_LEAST_BLOCKS_AT_ONCE = 16  # torch fills its vectors with the blocks of a series

Memory = dict[str, Any]
"""What the network recalls of earlier rows: tensors on its device, or arrays once saved."""


class Predicted(NamedTuple):
    mean: Array  # (time, metric, node), on the baseline's log scale
    spread: Array  # (block, metric, node): a factor on the residual's usual scale
    adjacency: Any  # a (neighbour, series, 1, block) tensor, or None


@dataclass(frozen=True)
class Predictor:
    architecture: str
    sizes: dict[str, int]
    weights: dict[str, np.ndarray]
    scale: np.ndarray  # (metric, node): the network's unit of deviation
    elasticity: np.ndarray  # how far each series moves with the load, beyond the network's reach

    @cached_property
    def _networks(self) -> dict[str, Any]:
        return {}

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(neighbour, metric, node): the service of each edge's source; its own for no edge."""
        return self.weights["graph.sources"].reshape(-1, *self.scale.shape) % self.scale.shape[1]

    def rows_at_once(self, device: str) -> int:
        """Enough to spread the cost of each call, and few enough to keep the memory small."""
        # A service's state counts too, where it is larger than its block of rows.
        size = max(self.scale.size, self.sizes["n_nodes"] * self.sizes["hidden_channels"] // BLOCK)
        n_blocks = _CELLS_AT_ONCE[device != HOST] // (size * BLOCK)
        return BLOCK * max(n_blocks // 8 * 8, _LEAST_BLOCKS_AT_ONCE)

    def apply(
        self, deviation: Array, busy: Array, memory: Memory, device: str
    ) -> tuple[Predicted, Memory]:
        """Continue the sequence that ``memory`` recalls. Fewer rows than a block do not move it.

        ``busy`` is (block, node): the expected load over the usual one, on the log scale.
        """
        if device not in self._networks:
            sizes = Sizes(**self.sizes)
            with torch.inference_mode():  # or each use of a weight would pass through autograd
                self._networks[device] = build(self.architecture, sizes, self.weights, device)
        xp, scale, n_rows = namespace(deviation), beside(deviation, self.scale), len(deviation)
        with torch.inference_mode(), threads_for(self.sizes["n_nodes"]):
            if isinstance(memory.get("states"), np.ndarray):
                memory = to_device(memory, torch.device(device))
            memory, network = dict(memory), self._networks[device]
            x = torch.as_tensor(in_blocks((deviation / scale)[None]), device=device)
            busy = torch.as_tensor(busy, device=device).T[:, None]
            output = (network if n_rows >= BLOCK else network.predict_unfinished)(x, memory, busy)
            mean, spread = output.mean, output.log_scale.exp()
        if xp is np:
            mean, spread = mean.cpu().numpy(), spread.cpu().numpy()
        mean, spread = (
            contiguous(xp.permute_dims(blocks, (2, 3, 1, 0))).reshape(-1, *scale.shape)
            for blocks in (mean, spread)
        )
        mean = mean * scale
        return Predicted(mean[:n_rows], spread, output.adjacency), memory
