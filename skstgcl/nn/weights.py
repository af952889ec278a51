"""Build a network from NumPy weights, or from a seed, without touching torch's global generator."""

from collections.abc import Mapping

import numpy as np
import torch

from skstgcl.nn.baselines.graph import GATNetwork, GNNNetwork
from skstgcl.nn.baselines.paper import PaperNetwork
from skstgcl.nn.baselines.recurrent import BiLSTMNetwork, LSTMNetwork
from skstgcl.nn.baselines.transformer import BERTNetwork, TransformerNetwork
from skstgcl.nn.network import NodeNetwork
from skstgcl.nn.spatiotemporal import STGraphNetwork

Weights = dict[str, np.ndarray]

ARCHITECTURES: dict[str, type[NodeNetwork]] = {
    "adaptive": STGraphNetwork,
    "lstm": LSTMNetwork,
    "bilstm": BiLSTMNetwork,
    "gat": GATNetwork,
    "gnn": GNNNetwork,
    "transformer": TransformerNetwork,
    "bert": BERTNetwork,
    "paper": PaperNetwork,
}
_STARTING_GATES = (0.3, 0.2, 0.2)


def build(
    architecture: str, sizes: Mapping[str, int], weights: Weights, device: str
) -> NodeNetwork:
    network = _without_storage(architecture, sizes)
    state = {name: torch.tensor(array) for name, array in weights.items()}
    network.load_state_dict(state, assign=True)
    return network.to(device)


def export(network: NodeNetwork) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def draw(architecture: str, sizes: Mapping[str, int], rng: np.random.Generator) -> Weights:
    """Starting weights. The forecast starts as a fixed average; the graph's are the caller's."""
    weights = {}
    for name, tensor in _without_storage(architecture, sizes).state_dict().items():
        if name.startswith("embed.own"):
            bound = 0.5 / np.sqrt(2 * sizes["n_metrics"]) if name.endswith("weight") else 0.2
        elif ("weight" in name or ".att_" in name) and not name.startswith(("forecast", "graph")):
            bound = 1 / np.sqrt(tensor.shape[-1])
        else:
            bound = 0.0
        weights[name] = rng.uniform(-bound, bound, tensor.shape).astype(np.float32)
    weights["forecast.shared_gates.bias"][:, 0] = _STARTING_GATES
    return weights


def _without_storage(architecture: str, sizes: Mapping[str, int]) -> NodeNetwork:
    with torch.device("meta"):
        return ARCHITECTURES[architecture](**sizes)
