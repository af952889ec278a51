"""The one gate for input: any accepted container becomes a numeric table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True)
class Table:
    """Rows are time steps. ``values`` may share memory with the caller's data: never write it."""

    values: np.ndarray
    index: pd.Index
    columns: pd.Index | None = None  # None for arrays
    n_nodes: int | None = None  # known for 3-D arrays

    @cached_property
    def instants(self) -> np.ndarray | None:
        """Epoch nanoseconds, if the rows have timestamps."""
        if not isinstance(self.index, pd.DatetimeIndex):
            return None
        ticks, per_tick = self.index.asi8, _NANOSECONDS_IN[self.index.array.unit]
        if max(-int(ticks[0]), int(ticks[-1])) * per_tick >= 2**63:
            raise ValueError(
                f"X has times from {self.index[0]} to {self.index[-1]}, but only the years 1678 to "
                "2261 are supported. Check the unit of the timestamps."
            )
        return ticks * per_tick

    def head(self, n_rows: int) -> "Table":
        return Table(self.values[:n_rows], self.index[:n_rows], self.columns, self.n_nodes)


def read_table(X: Any) -> Table:
    if type(X).__module__.startswith("polars"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return _read_frame(X)
    values = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
    if values.ndim > 3 or values.size == 0:
        raise ValueError(
            f"X has shape {values.shape}. Pass a (time, series) or (time, node, metric) array "
            "with no empty axis."
        )
    n_nodes = values.shape[1] if values.ndim == 3 else None
    flat = values.reshape(len(values), -1).astype(_float_type({values.dtype}), copy=False)
    return Table(flat, pd.RangeIndex(len(values)), n_nodes=n_nodes)


def read_rows(rows: Any) -> Table:
    """As ``read_table``, but one row may also be a Series, a dict or a flat array."""
    if isinstance(rows, pd.Series | dict):
        return read_table(pd.Series(rows).to_frame().T)
    is_flat = isinstance(rows, np.ndarray | list) and np.ndim(rows) == 1
    return read_table([rows] if is_flat else rows)


def list_some(names: Sequence[Hashable], most: int = 6) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name)[:80] for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def require_unique(columns: pd.Index | None) -> None:
    if columns is not None and not columns.is_unique:
        repeated = list(columns[columns.duplicated()])
        raise ValueError(
            f"X has duplicate columns: {list_some(repeated)}. Rename, merge or drop them."
        )


def _read_frame(frame: pd.DataFrame) -> Table:
    if frame.columns.nlevels > 2:
        raise ValueError(
            f"X has {frame.columns.nlevels} column levels. Use two, (service, metric), or one."
        )
    # A stream's single rows come often, and listing a frame's types costs more than converting.
    row_type = frame.to_numpy().dtype if len(frame) == 1 else np.dtype(object)
    dtypes = {row_type} if row_type.kind == "f" else set(frame.dtypes.to_numpy())
    if any(dtype.kind not in "biuf" for dtype in dtypes):
        require_unique(frame.columns)
        frame = _numeric_columns(_time_column_to_index(frame))
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}. Pass at least one row and one metric.")
    values = frame.to_numpy(_float_type(dtypes), copy=False)
    return Table(values, _read_index(frame.index), frame.columns)


def _float_type(dtypes: set[Any]) -> type:
    """Single precision is widened piece by piece, so that it is never held twice."""
    return np.float32 if dtypes == {np.dtype(np.float32)} else np.float64


def _time_column_to_index(frame: pd.DataFrame) -> pd.DataFrame:
    times = [label for label, dtype in frame.dtypes.items() if dtype.kind == "M"]
    if len(times) != 1 or isinstance(frame.index, pd.DatetimeIndex):
        return frame
    return frame.drop(columns=times).set_axis(pd.DatetimeIndex(frame[times[0]]))


def _numeric_columns(frame: pd.DataFrame) -> pd.DataFrame:
    others = [label for label, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    text = [c for c in others if pd.api.types.infer_dtype(frame[c]) not in _NUMERIC_OBJECTS]
    if text:
        raise ValueError(
            f"X has columns that are not numeric: {list_some(text)}. Drop text columns or convert "
            "them with pandas.to_numeric, and put the time in the index."
        )
    return frame.astype(dict.fromkeys(others, "Float64"))


def _read_index(index: pd.Index) -> pd.Index:
    if index.nlevels > 1:
        raise ValueError(
            "X has a MultiIndex on its rows, but a row must be one time step. Move the services "
            "to the columns, for example with X.unstack()."
        )
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif not isinstance(index, pd.DatetimeIndex):
        if index.inferred_type not in ("datetime", "date") and index.dtype.kind != "M":
            return index
        index = pd.DatetimeIndex(index)
    _check_time_order(index)
    return index


def _check_time_order(index: pd.DatetimeIndex) -> None:
    if index.hasnans:
        raise ValueError("The time index has missing timestamps (NaT). Drop those rows.")
    if len(index) == 1:
        return
    steps = np.diff(index.asi8)
    if (steps < 0).any():
        row = int(np.argmax(steps < 0))
        raise ValueError(
            f"The time index is not sorted: {index[row + 1]} follows {index[row]}. "
            "Call X.sort_index(), and do not shuffle rows."
        )
    if (steps == 0).any():
        raise ValueError(
            f"The time index has duplicate timestamps, first {index[np.argmax(steps == 0)]}. "
            "Keep one row for each, for example with X.groupby(level=0).mean()."
        )
