"""The score through time."""

from typing import Any, Self

import pandas as pd

from skstgcl._validation.table import read_table
from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.plotting import _canvas

_MOST_NAMED = 8


class ScoreTimelineDisplay:
    """The anomaly score, which is minus ``score_samples``, with the threshold and the incidents.

    The worst incidents carry the name of their leading node. Drawing sets ``ax_`` and ``figure_``.
    """

    def __init__(
        self, *, scores: pd.Series, offset: float, incidents: pd.DataFrame, nodes: pd.Index
    ) -> None:
        self.scores = scores
        self.offset = offset
        self.incidents = incidents
        self.nodes = nodes

    @classmethod
    def from_estimator(cls, detector: AdaptiveSTGraphDetector, X: Any, *, ax: Any = None) -> Self:
        """Score ``X``, find its incidents, and draw both."""
        scores = pd.Series(detector.score_samples(X), read_table(X).index)
        incidents, nodes = detector.incidents(X), detector.nodes_
        display = cls(scores=scores, offset=detector.offset_, incidents=incidents, nodes=nodes)
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again, on the given axes or in a new figure."""
        ax = _canvas.axes(ax, (11, 3.6))
        line = _canvas.broken_at_gaps(-self.scores)
        ax.plot(line.index, line, color=_canvas.DATA, linewidth=0.8, label="score")
        ax.axhline(-self.offset, color=_canvas.ALARM, linestyle="--", lw=1, label="threshold")
        for number, incident in enumerate(self.incidents.itertuples()):
            label = "_" * bool(number) + "incident"
            ax.axvspan(incident.start, incident.end, color=_canvas.ALARM, alpha=0.2, label=label)
        ax.margins(x=0.01, y=0.15)
        self._name_incidents(ax)
        ax.set_ylabel("anomaly score")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
        _canvas.label_time_axis(ax, self.scores.index)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _name_incidents(self, ax: Any) -> None:
        left, right = ax.get_xlim()
        names = _canvas.short_names(self.nodes, 20)
        taken: list[float] = []
        for incident in self.incidents.nlargest(_MOST_NAMED, "severity").itertuples():
            place = (ax.xaxis.convert_units(incident.start) - left) / (right - left)
            if all(abs(place - other) > 0.12 for other in taken):
                taken.append(place)
                ax.annotate(
                    names[incident.nodes[0]],
                    (incident.start, incident.severity - self.offset),
                    xytext=(0, 4),
                    textcoords="offset points",
                    ha="left" if place < 0.06 else "right" if place > 0.94 else "center",
                    fontsize=8,
                )
