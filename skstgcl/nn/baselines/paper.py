"""The paper's model as the paper trains it."""

from torch import Tensor

from skstgcl.nn.losses import TEMPERATURE
from skstgcl.nn.spatiotemporal import STGraphNetwork


class PaperNetwork(STGraphNetwork):
    """The detector's encoder, trained only to tell services apart. It never sees a fault."""

    learns_from_faults = False

    def fault_odds(self, embedding: Tensor) -> Tensor:
        """The cosine distance from the node's mean direction, over the temperature."""
        return (1 / TEMPERATURE + (embedding * self.fault_direction).sum(0)).clamp(min=0)
