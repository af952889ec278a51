"""From training deviations to a trained encoder."""

from typing import Any

import numpy as np
import torch

from skstgcl._panel.clock import LONG_GAP_STEPS
from skstgcl._panel.relations import Relations
from skstgcl._scoring.encoder import Encoder
from skstgcl._settings import Settings
from skstgcl._training import net
from skstgcl._training.batches import Batches
from skstgcl._training.history import History
from skstgcl._training.injection import Injector
from skstgcl._training.neighbours import choose_neighbours
from skstgcl.nn import weights

WIDTH = 8
_STARTING_EDGE_WEIGHT = 2.0
_KNOWN_CALL_BIAS = 1.0
_CONTINUED_SHARE = 4
_CONTINUED_RATE = 0.5


@torch.inference_mode(False)
def fit_encoder(
    history: History,
    calls: np.ndarray,
    settings: Settings,
    previous: Encoder | None,
) -> tuple[Encoder, list[dict[str, Any]]]:
    """Return the encoder and a record of each epoch."""
    deviation, n_fitted = history.deviation, history.n_fitted
    segment = np.cumsum(history.steps > LONG_GAP_STEPS)
    fitted = deviation[:n_fitted]
    injector = Injector.learn(fitted, Relations.learn(fitted))
    neighbours, correlation, is_call = choose_neighbours(fitted, calls)
    sizes = {
        "n_nodes": deviation.shape[2],
        "n_metrics": deviation.shape[1],
        "n_neighbours": neighbours.shape[1],
        "width": WIDTH,
        "n_heads": settings.n_heads,
        "window_length": settings.window_length,
    }
    rng = np.random.default_rng(settings.seed)
    start = weights.draw(settings.architecture, sizes, rng)
    known = {
        "graph.neighbours": neighbours.T,
        "graph.edge_weight": np.copysign(_STARTING_EDGE_WEIGHT, correlation.T, dtype=np.float32),
        "graph.edge_bias": np.float32(_KNOWN_CALL_BIAS) * is_call.T,
        "step_size": injector.step_size,
    }
    for name in known.keys() & start.keys():
        start[name] = np.ascontiguousarray(known[name]).reshape(start[name].shape)
    max_epochs, learning_rate = settings.max_epochs, settings.learning_rate
    if previous is not None:
        _carry_over(previous.weights, start, injector.is_live)
        max_epochs = -(-max_epochs // _CONTINUED_SHARE)
        # A few hours show one side of the day, and must not unteach the network the rest.
        learning_rate *= _CONTINUED_RATE * min(1.0, n_fitted / (2 * history.rows_per_day))

    network = weights.build(settings.architecture, sizes, start, settings.device)

    def batches(rows: slice, repeats: bool) -> Batches:
        faults = injector if network.learns_from_faults else None
        return Batches(deviation[rows], segment[rows], faults, settings.window_length, rng, repeats)

    epochs = net.train(
        network,
        batches(slice(n_fitted), repeats=False),
        batches(slice(n_fitted, None), repeats=True),
        max_epochs=max_epochs,
        learning_rate=learning_rate,
        callbacks=settings.callbacks,
        verbose=settings.verbose,
    )
    return Encoder(settings.architecture, sizes, weights.export(network)), epochs


def _carry_over(old: weights.Weights, new: weights.Weights, is_live: np.ndarray) -> None:
    """Write the old weights into the new ones, whose extra nodes and metrics come last."""
    n_nodes = old["graph.neighbours"].shape[1]
    for name, values in old.items():
        if not name.startswith("graph."):
            new[name][tuple(map(slice, values.shape))] = values

    # A node with no new data keeps its neighbours, and an edge that stays keeps its weights.
    before, now = old["graph.neighbours"].T, new["graph.neighbours"].T
    (idle,) = np.nonzero(~is_live[:, :n_nodes].any(axis=0))
    if before.shape[1] == now.shape[1]:
        now[idle] = before[idle]
    node, place, old_place = np.nonzero(now[:n_nodes, :, None] == before[:, None])
    for name in old.keys() & {"graph.edge_weight", "graph.edge_bias"}:
        new[name][place, node] = old[name][old_place, node]
