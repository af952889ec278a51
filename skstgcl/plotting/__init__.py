"""Pictures, as scikit-learn style displays. They need matplotlib: the ``plot`` extra.

Each class has ``from_estimator``, which computes and draws, and ``plot``, which draws again.
"""

from skstgcl.plotting._deviations import DeviationDisplay
from skstgcl.plotting._graph import GraphDisplay
from skstgcl.plotting._heatmap import NodeHeatmapDisplay
from skstgcl.plotting._timeline import ScoreTimelineDisplay
from skstgcl.plotting._training import TrainingCurveDisplay

__all__ = [
    "DeviationDisplay",
    "GraphDisplay",
    "NodeHeatmapDisplay",
    "ScoreTimelineDisplay",
    "TrainingCurveDisplay",
]
