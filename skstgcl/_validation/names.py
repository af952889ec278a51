"""What a column's label says: its node, its metric, and whether it is a lagged copy."""

import re
from collections.abc import Hashable
from numbers import Integral
from typing import NamedTuple

Name = str | int

PLAIN_METRIC = "value"
_WORDS = re.compile(r"[1-5]xx|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", re.ASCII)
_LAG_PREFIX = re.compile(r"lag_(-?\d+)__(.+)")
_LAG_SUFFIX = re.compile(r"(.+)_lag_(\d+)")
# The names that scikit-learn itself gives to the steps of a ColumnTransformer.
_STEP = re.compile(
    r"remainder|pipeline-\d+|(passthrough|(standard|minmax|maxabs|robust)scaler"
    r"|(simple|knn|iterative)imputer|(function|power|quantile|sktime)transformer)(-\d+)?"
)
_SUMMARY = re.compile(r"(.+)_((?:sum|mean|median|std|var|kurt|min|max|skew|sem)_\d+_\d+|lag_\d+)")


class Column(NamedTuple):
    node: Name
    metric: Name
    lag: int = 0


def flat_label(label: Hashable) -> str:
    """One spelling for ``("api", "cpu")`` and ``"api__cpu"``."""
    return "__".join(map(str, label)) if isinstance(label, tuple) else str(label)


def words_of(name: Name) -> str:
    """``HTTPCode_5XX_Count`` becomes "http code 5xx count"."""
    return " ".join(_WORDS.findall(str(name).replace("XX", "xx"))).lower()


def has_step_prefix(labels: list[Hashable]) -> bool:
    """Whether a ColumnTransformer has put its steps' names before the labels.

    A first part may as well be a region or a namespace, so it takes a sign of a step: a name that
    scikit-learn gives, or one service's metrics shared out among several first parts.
    """
    parts = [_split_lag(label)[0].split("__") for label in labels if isinstance(label, str)]
    if len(parts) < len(labels) or min(map(len, parts)) < 2:
        return False
    if len({tuple(part[1:]) for part in parts}) < len({tuple(part) for part in parts}):
        return False  # the first parts tell columns apart
    services = {tuple(part[:-1]) for part in parts if len(part) > 2}
    splits_a_service = len({service[1:] for service in services}) < len(services)
    is_nested = min(map(len, parts)) > 2
    return (splits_a_service and is_nested) or any(_STEP.fullmatch(part[0]) for part in parts)


def parse_label(label: Hashable, drop_prefix: bool) -> Column:
    if isinstance(label, tuple) and _LAG_PREFIX.fullmatch(flat_label(label)):
        label = flat_label(label)  # Lag(flatten_transform_index=False)
    if isinstance(label, tuple):
        return Column(_name(label[0]), _name(label[-1]))
    if not isinstance(label, str):
        return Column(_name(label), PLAIN_METRIC)
    text, lag = _split_lag(label)
    if drop_prefix:
        text, inner_lag = _split_lag(text.split("__", 1)[-1])
        lag += inner_lag
    text = text.removesuffix("_lag_0")
    node, _, metric = text.rpartition("__")
    if node and metric:
        return Column(node, metric, lag)
    if summary := _SUMMARY.fullmatch(text):
        return Column(summary[1], summary[2], lag)
    return Column(text, PLAIN_METRIC, lag)


def as_lag_feature(column: Column) -> Column:
    """Read WindowSummarizer's ``cpu_lag_2`` as ``cpu``, two rows back.

    The name alone is no proof: a queue's ``consumer_lag_2`` is a metric in its own right.
    """
    metric = str(column.metric)
    if match := _LAG_SUFFIX.fullmatch(metric) or _LAG_SUFFIX.fullmatch(f"{PLAIN_METRIC}_{metric}"):
        return Column(column.node, match[1], column.lag + int(match[2]))
    return column


def _split_lag(label: str) -> tuple[str, int]:
    match = _LAG_PREFIX.fullmatch(label)
    return (match[2], int(match[1])) if match else (label, 0)


def _name(part: Hashable) -> Name:
    return int(part) if isinstance(part, Integral) else str(part)
