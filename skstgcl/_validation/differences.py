"""Telling the user where columns differ from the fitted ones, or from the parameters."""

import warnings
from collections.abc import Hashable, Mapping, Sequence

from skstgcl._validation.kinds import metric_of
from skstgcl._validation.names import Name
from skstgcl._validation.schema import Schema
from skstgcl._validation.table import Table, list_some


def warn_of_other_columns(
    schema: Schema, table: Table, unscored: Sequence[Hashable], missing: Sequence[Hashable]
) -> None:
    if unscored:
        _warn(
            f"X has columns that the fit did not learn, and that are not scored: "
            f"{list_some(unscored)}. Call partial_fit to take them in."
        )
    if missing:
        _warn(f"X lacks the series {list_some(missing)}. They count as silent.")
    if (table.columns is None) == bool(schema.labels):
        _warn(
            "Only one of X and the training data has feature names, so columns are matched "
            "by position."
        )


def warn_of_unmatched_names(
    schema: Schema, metric_kinds: Mapping[Name, str] | None, scale_to_zero: Sequence[str]
) -> None:
    """A misspelt name would change nothing. An error counter may rightly have no series yet."""
    metrics, services = set(map(metric_of, schema.series)), set(map(str, schema.nodes))
    named = [metric for metric, kind in (metric_kinds or {}).items() if kind != "errors"]
    unmatched: dict[str, list[Name]] = {
        "metric_kinds names metrics": [metric for metric in named if metric not in metrics],
        "scale_to_zero names services": [name for name in scale_to_zero if name not in services],
    }
    for subject, names in unmatched.items():
        if names:
            message = f"{subject} that X does not have: {list_some(names)}. Check their spelling."
            warnings.warn(message, stacklevel=3)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)
