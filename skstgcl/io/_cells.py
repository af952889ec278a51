"""A column's cells as text, and their place for a message."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_TEXT = pd.ArrowDtype(pa.string())


def as_text(column: pd.Series) -> pd.Series:
    """Without surrounding space, and "" where a cell is missing."""
    text = column if column.dtype == _TEXT else column.astype("string[pyarrow]").astype(_TEXT)
    return text.fillna("").str.strip()


def is_blank(column: pd.Series) -> np.ndarray:
    is_typed = column.dtype.kind in "Mbiuf"
    return np.asarray(column.isna() if is_typed else as_text(column).isin(["", "null", "NULL"]))


def cast(text: pd.Series, kind: pa.DataType) -> np.ndarray | None:
    """None unless every cell is in Arrow's plain form, which it reads ten times faster."""
    try:
        pa.array(text.head(20)).cast(kind)  # Arrow goes on after a failure, slowly
        return pa.array(text).cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def place(index: pd.Index, row: Any) -> str:
    return f"{'line' if index.name == 'line' else 'row'} {index[row]}"


def refuse(column: pd.Series, is_wrong: Any, why: str) -> None:
    """Raise for the first wrong cell, if there is one."""
    if (is_wrong := np.asarray(is_wrong, bool)).any():
        cell, where = str(column.iloc[is_wrong.argmax()]), place(column.index, is_wrong.argmax())
        raise ValueError(f"{cell[:60]!r} in column {column.name!r}, {where} {why}")
