"""A column's cells as text, and their place for a message."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

TEXT = pd.ArrowDtype(pa.string())


def as_text(column: pd.Series) -> pd.Series:
    """Without surrounding space, and "" where a cell is missing."""
    if column.dtype != TEXT:
        column = column.astype("string[pyarrow]").astype(TEXT)
    return column.fillna("").str.strip()


def cast(column: pd.Series, kind: pa.DataType) -> np.ndarray | None:
    """The quick way for a column of clean text; None if any cell needs more care."""
    cells = pa.array(column)
    try:
        cells[:20].cast(kind)  # Arrow goes on after a failure, slowly
        return cells.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def place(index: pd.Index, row: int) -> str:
    return f"{'line' if index.name == 'line' else 'row'} {index[row]}"


def first_cell(column: pd.Series, is_meant: Any) -> str:
    """Such as ``'x' in column 'cpu', line 7``."""
    row = int(np.argmax(np.asarray(is_meant)))
    return f"{str(column.iloc[row])[:60]!r} in column {column.name!r}, {place(column.index, row)}"


def list_some(names: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(repr(name)[:60] for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
