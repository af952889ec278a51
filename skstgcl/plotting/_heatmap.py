"""Every service through time."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.plotting import _canvas

_MOST_COLUMNS = 400


class NodeHeatmapDisplay:
    """A service × time heat map of ``node_scores``, the worst service on top.

    Only the ``max_nodes`` worst are shown. Where rows are merged to fit, the worst of them is
    kept, so a short incident stays visible. Drawing sets ``ax_`` and ``figure_``.
    """

    def __init__(self, *, node_scores: pd.DataFrame, max_nodes: int = 25) -> None:
        self.node_scores = node_scores
        self.max_nodes = max_nodes

    @classmethod
    def from_estimator(
        cls, detector: AdaptiveSTGraphDetector, X: Any, *, max_nodes: int = 25, ax: Any = None
    ) -> Self:
        return cls(node_scores=detector.node_scores(X), max_nodes=max_nodes).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        anomaly = -self.node_scores
        worst = anomaly.max().nlargest(self.max_nodes).index
        shown = _canvas.broken_at_gaps(anomaly[worst])
        merged = -(-len(shown) // _MOST_COLUMNS)
        cells = shown.groupby(np.arange(len(shown)) // merged).max().to_numpy().T
        edges = shown.index[::merged].append(shown.index[-1:])

        ax = _canvas.axes(ax, (11, 1.4 + 0.2 * len(worst)))
        mesh = ax.pcolormesh(
            edges,
            np.arange(len(worst) + 1),
            cells,
            cmap="Reds",
            vmin=0,
            vmax=max(np.nanmax(cells), 1),
        )
        ax.set_yticks(np.arange(len(worst)) + 0.5, map(_canvas.short, worst), fontsize=8)
        ax.set_ylim(len(worst), 0)
        if len(worst) < anomaly.shape[1]:
            ax.set_title(f"The worst {len(worst)} of {anomaly.shape[1]} services", fontsize=10)
        ax.figure.colorbar(mesh, ax=ax, label="anomaly score", pad=0.01)
        _canvas.label_time_axis(ax, shown.index)
        self.ax_, self.figure_ = ax, ax.figure
        return self
