"""Build a network from NumPy weights, or from a seed, without touching torch's global generator."""

from collections.abc import Mapping

import numpy as np
import torch

from skstgcl.nn.network import STGraphNetwork

Weights = dict[str, np.ndarray]


def build(sizes: Mapping[str, int], weights: Weights, device: str) -> STGraphNetwork:
    network = _without_storage(sizes)
    state = {name: torch.tensor(array) for name, array in weights.items()}
    network.load_state_dict(state, assign=True)
    return network.to(device)


def export(network: STGraphNetwork) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def draw(sizes: Mapping[str, int], rng: np.random.Generator) -> Weights:
    """Starting weights. The forecast starts as a fixed average; the graph's are the caller's."""
    weights = {}
    for name, tensor in _without_storage(sizes).state_dict().items():
        if name.startswith("embed.own"):
            bound = 0.5 / np.sqrt(tensor.shape[1]) if name.endswith("weight") else 0.2
        elif "weight" in name and not name.startswith(("forecast", "graph")):
            bound = 1 / np.sqrt(tensor.shape[1])
        else:
            bound = 0.0
        weights[name] = rng.uniform(-bound, bound, tensor.shape).astype(np.float32)
    return weights


def _without_storage(sizes: Mapping[str, int]) -> STGraphNetwork:
    with torch.device("meta"):
        return STGraphNetwork(**sizes)
