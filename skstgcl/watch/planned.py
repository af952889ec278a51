"""Maintenance windows as a fit and a running stream take them."""

import numpy as np
import pandas as pd

from skstgcl._frontend.decisions import Decisions
from skstgcl.streaming import Stream

_MOST_LEFT_OUT = 0.5  # of the history's rows


def without_work(history: pd.DataFrame, decisions: Decisions) -> tuple[pd.DataFrame, np.ndarray]:
    """The history, and the rows to exclude from it.

    Whole rows go, since callers suffer too. Where that would leave too few, a window takes only
    the series of its services.
    """
    times, excluded = history.index.as_unit("ns").asi8, np.zeros(len(history), bool)
    for window in sorted(decisions.planned, key=lambda window: window.end - window.start):
        rows = (times >= window.start) & (times <= window.end)
        if window.services is None or (excluded | rows).mean() <= _MOST_LEFT_OUT:
            excluded |= rows
        else:
            history = history.mask(rows[:, None] & history.columns.isin(window.services, level=0))
    return history, excluded


def apply(decisions: Decisions, stream: Stream) -> None:
    stream.maintenance = decisions.windows(stream.node_scores.index)
