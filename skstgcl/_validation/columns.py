"""Which series each column of a training table holds."""

import re
import warnings
from collections import defaultdict

import numpy as np

from skstgcl._validation.names import PLAIN_METRIC, Column, Name, as_lag_feature, parse_label
from skstgcl._validation.table import Table, list_some

SeriesName = tuple[Name, Name]

_NUMBERED = re.compile(r"(x|column_)?\d+")  # by pandas, scikit-learn and polars
_MANY_COLUMNS = 20

SEGMENTER_REFUSAL = (
    "SlidingWindowSegmenter's windows look ahead, and its rows are not time steps. Use "
    "Lag(lags=[0, 1, ...], index_out='original'), or only the detector's own window_length."
)


def name_series(table: Table, n_nodes: int | None, drop_prefix: bool) -> dict[SeriesName, int]:
    """Map each (node, metric) to its column, in column order. Lagged copies are left out."""
    if _is_segmenter_output(table.values):
        raise ValueError(SEGMENTER_REFUSAL)
    if table.columns is None:
        return _group_by_position(list(range(table.values.shape[1])), table.n_nodes, n_nodes)
    labels = list(table.columns)
    columns = [parse_label(label, drop_prefix) for label in labels]
    if leads := [label for label, column in zip(labels, columns, strict=True) if column.lag < 0]:
        raise ValueError(
            f"The columns {list_some(leads)} hold future values, so scores would look ahead. "
            "Use lags of 0 or more."
        )
    series = _newest_copies(columns, table.values)
    if n_nodes is None:
        return series
    if all(metric == PLAIN_METRIC for _, metric in series) and n_nodes != len(series):
        return _group_by_position(list(series.values()), None, n_nodes)
    if (n_named := len({node for node, _ in series})) != n_nodes:
        raise ValueError(
            f"n_nodes={n_nodes}, but the column names give {n_named} nodes. "
            "Leave n_nodes=None when the names carry the services."
        )
    return series


def warn_of_no_structure(table: Table, series: list[SeriesName]) -> None:
    """Many numbered columns have most likely lost their names in an earlier step."""
    has_levels = table.n_nodes or (table.columns is not None and table.columns.nlevels > 1)
    nodes = {node for node, _ in series}
    if has_levels or len(nodes) < max(len(series), _MANY_COLUMNS):
        return
    if all(_NUMBERED.fullmatch(str(node)) for node in nodes):
        clock = "" if table.instants is not None else ", and no timestamps"
        warnings.warn(
            f"X has {len(nodes)} columns with no names{clock}, so each counts as a service with "
            "one metric of unknown kind. In a Pipeline, name the columns service__metric and call "
            "set_output(transform='pandas'). Otherwise set n_nodes to the number of services "
            f"(n_nodes={len(nodes)} keeps this reading).",
            stacklevel=2,
        )


def _is_segmenter_output(values: np.ndarray) -> bool:
    """In its output each row is the row above, moved one column to the left."""
    if not 2 <= len(values) < values.shape[1] or values.shape[1] < 20:
        return False
    varies = values[0, 1:] != values[0, :-1]
    return bool(varies.sum() >= 10 and np.mean((values[1, :-1] == values[0, 1:])[varies]) > 0.9)


def _group_by_position(
    positions: list[int], n_in_shape: int | None, n_nodes: int | None
) -> dict[SeriesName, int]:
    if n_in_shape and n_nodes and n_in_shape != n_nodes:
        raise ValueError(
            f"n_nodes={n_nodes}, but X has {n_in_shape} nodes on its second axis. Leave "
            "n_nodes=None, and check that the axes are (time, node, metric)."
        )
    n_nodes = n_in_shape or n_nodes or len(positions)
    n_metrics, left_over = divmod(len(positions), n_nodes)
    if left_over:
        raise ValueError(
            f"X has {len(positions)} feature(s), which n_nodes={n_nodes} does not divide. Unnamed "
            "columns need the same number of metrics for each node. If an earlier step dropped "
            "columns, keep them (keep_empty_features=True), or name them service__metric."
        )
    return {divmod(rank, n_metrics): position for rank, position in enumerate(positions)}


def _newest_copies(columns: list[Column], values: np.ndarray) -> dict[SeriesName, int]:
    if len(set(columns)) < len(columns):
        twice = [column[:2] for column in set(columns) if columns.count(column) > 1]
        raise ValueError(f"Several columns name the series {list_some(twice)}. Keep one of each.")
    families = defaultdict(list)
    for position, column in enumerate(columns):
        source = as_lag_feature(column)
        families[source[:2]].append((source.lag, position))

    kept: dict[int, Column] = {}
    for family in families.values():
        (first_lag, first), *older = sorted(family)
        kept[first] = columns[first]
        for lag, position in older:
            is_copy = columns[position][:2] == columns[first][:2] or _is_shifted(
                values[:, first], values[:, position], lag - first_lag
            )
            if not is_copy:
                kept[position] = columns[position]
    if delay := max(column.lag for column in kept.values()):
        warnings.warn(
            f"Some series appear only at lag {delay}, so their scores come that many rows late. "
            "Include lag 0.",
            stacklevel=2,
        )
    return {(kept[position].node, kept[position].metric): position for position in sorted(kept)}


def _is_shifted(source: np.ndarray, copy: np.ndarray, shift: int) -> bool:
    """Compare the directions of change, which survive any scaler between the two steps."""
    ours, theirs = np.diff(source[: max(len(source) - shift, 0)]), np.diff(copy[shift:])
    moved = np.isfinite(ours + theirs) & ((ours != 0) | (theirs != 0))
    return bool(moved.any() and np.mean(np.sign(ours[moved]) == np.sign(theirs[moved])) > 0.97)
