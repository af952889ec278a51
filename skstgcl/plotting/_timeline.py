"""The score through time."""

from typing import Any, Self

import pandas as pd

from skstgcl._validation.table import read_table
from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.plotting import _canvas

_COLORS = {"page": _canvas.ALARM, "notice": "#d99a00"}
_MOST_NAMED = 12
_MOST_LANES = 4
_LANE = 0.1  # shares of the axes
_CHARACTER = 0.008


class ScoreTimelineDisplay:
    """The anomaly score, which is minus ``score_samples``, with the threshold and the incidents.

    Above the score, each of the worst incidents has a bar with the name of its leading node, so
    that those which overlap stay apart. Pages are red, and notices amber. Drawing sets
    ``ax_`` and ``figure_``.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> from skstgcl.plotting import ScoreTimelineDisplay
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> display = ScoreTimelineDisplay.from_estimator(detector, X)
    >>> display.incidents.nodes.tolist()
    [['storage-03']]
    >>> display.figure_.savefig("timeline.png")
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
        _canvas.plot_values(ax, line, linewidth=0.8, label="score")
        ax.axhline(-self.offset, color=_canvas.ALARM, linestyle="--", lw=1, label="threshold")
        # A frame that says nothing of urgency holds only pages.
        incidents = self.incidents.assign(urgency=self.incidents.get("urgency", "page"))
        for urgency, color in _COLORS.items():
            for number, incident in enumerate(incidents[incidents.urgency == urgency].itertuples()):
                label = "_" * bool(number) + urgency
                ax.axvspan(incident.start, incident.end, color=color, alpha=0.15, label=label)
        _canvas.shade_missing(ax, line)
        ax.margins(x=0.01)
        self._name_incidents(ax, incidents)
        ax.set_ylabel("anomaly score")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False)
        _canvas.label_time_axis(ax, self.scores.index)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _name_incidents(self, ax: Any, incidents: pd.DataFrame) -> None:
        """The worst pages come first, each in the highest lane with room for its bar and name."""
        (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
        names = _canvas.short_names(self.nodes, 20)
        lanes: list[list[tuple[float, float]]] = [[] for _ in range(_MOST_LANES)]
        worst = incidents.sort_values(["urgency", "severity"], ascending=False)[:_MOST_NAMED]
        for incident in worst.itertuples():
            span, name = (incident.start, incident.end), names[incident.nodes[0]]
            start, end = ((ax.xaxis.convert_units(time) - left) / (right - left) for time in span)
            width = _CHARACTER * (len(name) + 1)
            first = start if start + width < 1 else min(start, end - width)
            last = max(end, first + width)
            for number, taken in enumerate(lanes):
                if all(last < before or first > after for before, after in taken):
                    taken.append((first, last))
                    height, along = 1 - _LANE * (number + 0.85), ax.get_xaxis_transform()
                    bar = {"color": _COLORS[incident.urgency], "lw": 2.5, "capstyle": "projecting"}
                    ax.hlines(height, *span, transform=along, **bar)
                    side, at = ("left", span[0]) if start + width < 1 else ("right", span[1])
                    ax.text(at, height + 0.02, name, ha=side, fontsize=8, transform=along)
                    break
        ax.set_ylim(low, low + (high - low) / (1 - _LANE * sum(map(bool, lanes))))
