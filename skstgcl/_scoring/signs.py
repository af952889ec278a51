"""What each node shows in a row, computed where the network runs."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from skstgcl._scoring.encoder import Encoded
from skstgcl._scoring.threads import threads_for
from skstgcl._scoring.views import Maps, View


class Signs(NamedTuple):
    """Each is (time, node); NaN where the node is silent."""

    level: np.ndarray  # energy of the distance from the expected level
    error: np.ndarray  # of the network's forecast error
    change: np.ndarray  # of the step from the last row
    fault: np.ndarray  # softplus of InfoNCE's log odds of a fault


@dataclass(frozen=True)
class Views:
    level: View
    error: View
    change: View

    @cached_property
    def _maps_by_device(self) -> dict[Any, Maps]:
        return {}

    def signs(self, encoded: Encoded) -> Signs:
        import torch

        device = encoded.fault.device
        if device not in self._maps_by_device:
            convert = partial(torch.tensor, dtype=torch.float32, device=device)
            self._maps_by_device[device] = Maps.of([self.level, self.error, self.change], convert)
        maps = self._maps_by_device[device]
        with threads_for(self.level.scale.shape[1]):
            energies = maps.node_energy(encoded.deviations, encoded.seen, torch.log1p_)
            # The only copy from the device for a piece of rows, and so the only wait for it.
            level, error, change, fault = torch.cat([energies, encoded.fault]).cpu().numpy().mT
        fault[np.isnan(level)] = np.nan
        return Signs(level, error, change, fault)
