"""The displays as images inside the page. They are SVG, so the browser sets names in any script."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
lazy import matplotlib
lazy from matplotlib.figure import Figure

from skstgcl import AdaptiveSTGraphDetector, plotting
from skstgcl.plotting._deviations import with_context
from skstgcl.streaming import Incident

_MOST_SERVICES = 15


def timeline(
    detector: AdaptiveSTGraphDetector,
    scores: pd.Series,
    incidents: pd.DataFrame,
    node_scores: pd.DataFrame,
) -> str:
    heights = [3.2, 0.7 + 0.2 * min(node_scores.shape[1], _MOST_SERVICES)]
    with _figure(sum(heights)) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=heights)
        plotting.ScoreTimelineDisplay(
            scores=scores,
            offset=detector.offset_,
            incidents=incidents,
            nodes=detector.nodes_,
        ).plot(top)
        plotting.NodeHeatmapDisplay(node_scores=node_scores, max_nodes=_MOST_SERVICES).plot(bottom)
        bottom.collections[0].set_rasterized(True)  # or each cell is a path
        return _as_address(figure)


def deviations(observed: pd.DataFrame, expected: pd.DataFrame, incident: Incident) -> str:
    n_series = observed.shape[1]
    shown = with_context(observed.index.slice_indexer(incident.start, incident.end))
    with _figure(0.5 + 1.2 * n_series) as figure:
        plotting.DeviationDisplay(
            observed=observed.iloc[shown],
            expected=expected.iloc[shown],
            span=(incident.start, incident.end),
        ).plot(figure.subplots(n_series, sharex=True))
        return _as_address(figure)


def graph(adjacency: pd.DataFrame, blame: pd.Series) -> str:
    with _figure(5.5) as figure:
        plotting.GraphDisplay(adjacency=adjacency, blame=blame).plot(figure.subplots())
        return _as_address(figure)


@contextmanager
def _figure(height: float) -> Iterator[Any]:
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "skstgcl", "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure((11, height), layout="constrained")


def _as_address(figure: Any) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    allowed_in_xml = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", svg.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(allowed_in_xml.encode()).decode()
