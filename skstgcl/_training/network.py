"""From training deviations to a trained network."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from skstgcl._baseline import statistics
from skstgcl._blocks import BLOCK
from skstgcl._scoring import regression
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.system import System
from skstgcl._settings import Settings
from skstgcl._training import net
from skstgcl._training.batches import Batches
from skstgcl._training.history import History
from skstgcl._validation.clock import LONG_GAP_STEPS
from skstgcl.nn import weights
from skstgcl.nn.network import Sizes

_CONTINUED_SHARE = 4
_CONTINUED_RATE = 0.5


@torch.inference_mode(False)
def fit_predictor(
    history: History,
    system: System,
    settings: Settings,
    previous: Predictor | None,
    is_kept: np.ndarray,
) -> tuple[Predictor, list[dict[str, Any]]]:
    """Return the network and a record of each epoch. Series that are kept keep their edges."""
    deviation, n_fitted, scale = history.recent, history.n_fitted, history.scale
    signals = regression.unit_rows(deviation[:n_fitted], scale)
    is_live = statistics.has_data(deviation, axis=0)
    is_live &= weights.ARCHITECTURES[settings.architecture].has_edges
    sources = regression.choose_sources(signals, is_live, system.kind_grid, system.numbered_calls)
    shape = (settings.hidden_channels, settings.n_heads, settings.window_length, BLOCK)
    sizes = Sizes(*scale.shape, len(sources), *shape)  # type: ignore[call-arg]
    rng = np.random.default_rng(settings.seed)
    graph = regression.graph_weights(signals, sources)
    graph["widening"] = regression.widening(deviation, history.busy, scale)
    del signals  # as large as the history, and training needs the room
    start = weights.draw(settings.architecture, sizes, graph, rng)
    max_epochs, learning_rate = settings.max_epochs, settings.learning_rate
    if previous is not None:
        _carry_over(previous, start, is_kept)
        max_epochs = -(-max_epochs // _CONTINUED_SHARE)
        # A few hours show one side of the day, and must not unteach the network the rest.
        learning_rate *= _CONTINUED_RATE * min(1.0, n_fitted / (2 * history.rows_per_day))

    network = weights.build(settings.architecture, sizes, start, settings.device)
    segment = np.cumsum(history.steps > LONG_GAP_STEPS)

    def batches(rows: slice, repeats: bool) -> Batches:
        has_faults, window = network.learns_from_faults, settings.window_length
        return Batches(
            deviation[rows],
            history.busy[rows],
            scale,
            segment[rows],
            has_faults,
            window,
            rng,
            repeats,
        )

    epochs = net.train(
        network,
        batches(slice(n_fitted), repeats=False),
        batches(slice(n_fitted, None), repeats=True),
        max_epochs=max_epochs,
        learning_rate=learning_rate,
        callbacks=settings.callbacks,
        verbose=settings.verbose,
    )
    return Predictor(
        settings.architecture, asdict(sizes), weights.export(network), scale, history.elasticity
    ), epochs


def _carry_over(previous: Predictor, new: weights.Weights, is_kept: np.ndarray) -> None:
    """Write the old weights into the new ones, whose extra nodes and metrics come last."""
    metric, node = np.nonzero(is_kept)
    n_before, n_now = previous.scale.shape[1], is_kept.shape[1]
    for name, old in previous.weights.items():
        if name == "graph.sources":
            old = old // n_before * n_now + old % n_before
        if name.startswith("graph.") and old.ndim:
            new[name][:, metric * n_now + node] = old[:, metric * n_before + node]
        else:
            new[name][tuple(map(slice, old.shape))] = old
