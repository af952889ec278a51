"""Each group's parameters, such that all groups together alarm falsely as often as one detector."""

from numbers import Real
from typing import Any

import pandas as pd
from sklearn.base import clone

from skstgcl._settings import read_rate
from skstgcl.detector import AdaptiveSTGraphDetector

_LONGEST_SPAN = pd.Timedelta(days=100_000)  # nanoseconds reach little further


def group_params(
    template: AdaptiveSTGraphDetector, n_groups: int, is_in_graph: bool
) -> dict[str, Any]:
    params = clone(template).get_params(deep=False) | shared_alarms(template, n_groups)
    return params | {"n_nodes": None, "graph": params["graph"] if is_in_graph else None}


def shared_alarms(template: AdaptiveSTGraphDetector, n_groups: int) -> dict[str, Any]:
    """A ``contamination`` that is not valid is left for the group's detector to refuse."""
    rate, contamination = read_rate(template.false_alarm_rate), template.contamination
    if isinstance(rate, pd.Timedelta):
        rate = min(rate, _LONGEST_SPAN / n_groups) * n_groups
    else:
        rate /= n_groups
    if isinstance(contamination, Real) and float(contamination) <= 0.5:
        contamination = float(contamination) / n_groups
    return {"false_alarm_rate": rate, "contamination": contamination}
