"""Users' ways to point at rows: a time, a span of times, or a mask."""

from typing import Any

import numpy as np
import pandas as pd


def rows_between(index: pd.Index, start: Any, end: Any) -> slice:
    """The rows from ``start`` to ``end`` inclusive, by label as in ``.loc``. It may be empty."""
    if isinstance(index, pd.DatetimeIndex):
        start, end = _as_time(start, index), _as_time(end, index)
    elif any(isinstance(label, int) and label < 0 for label in (start, end)):
        raise ValueError("start and end are row labels, and do not count back from the last row.")
    try:
        return slice(*map(int, index.slice_locs(start, end)))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot find the span from {start!r} to {end!r} in X, whose rows run from "
            f"{index[0]!r} to {index[-1]!r}. Use labels of that kind."
        ) from error


def require_rows(index: pd.Index, start: Any, end: Any) -> slice:
    rows = rows_between(index, start, end)
    if rows.start >= rows.stop:
        raise ValueError(
            f"X has no rows from {start or 'its start'} to {end or 'its end'}; its rows run from "
            f"{index[0]} to {index[-1]}."
        )
    return rows


def excluded_rows(exclude: Any, index: pd.Index) -> np.ndarray:
    mask = np.zeros(len(index), bool)
    if isinstance(exclude, pd.DataFrame) and {"start", "end"} <= set(exclude.columns):
        for start, end in zip(exclude["start"], exclude["end"], strict=True):
            mask[rows_between(index, start, end)] = True
    elif exclude is not None:
        mask = np.asarray(exclude)
        if mask.shape != (len(index),) or mask.dtype != bool:
            raise ValueError(
                "exclude must be a frame with 'start' and 'end' columns, or one boolean for each "
                f"of the {len(index)} rows, such as labels == 1."
            )
    return mask


def _as_time(label: Any, index: pd.DatetimeIndex) -> Any:
    """A time with no zone is read in the index's zone, as text already is."""
    if label is None or isinstance(label, str):
        return label
    if isinstance(label, int | np.integer):
        raise ValueError(f"X has timestamps, so pass a time, such as X.index[{label}].")
    time = pd.Timestamp(label)
    return time.tz_localize(index.tz) if time.tz is None and index.tz is not None else time
