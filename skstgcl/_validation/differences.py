"""Telling the user where scored columns differ from the fitted ones."""

import warnings
from collections.abc import Hashable, Sequence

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


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)
