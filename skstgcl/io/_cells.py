"""A column's cells as text, and their place for a message."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_TEXT = pd.ArrowDtype(pa.string())
_MISSING = "|-|undefined|null|none|nan|na|n/a|no data|<na>|\\n|#n/a|#div/0!|#value!|#num!|#ref!"
_MISSING += "|inf|+inf|-inf|infinity|+infinity|-infinity|∞|-∞"
MISSING = [spell(word) for word in _MISSING.split("|") for spell in (str.lower, str.upper)]


def as_text(column: pd.Series) -> pd.Series:
    """With "" where a cell is missing."""
    text = column if column.dtype == _TEXT else column.astype("string[pyarrow]").astype(_TEXT)
    return text.fillna("")


def joined_text(columns: Iterable[pd.Series]) -> pd.Series:
    """The cells of one column after those of another."""
    arrays = (pa.array((c if c.dtype == _TEXT else as_text(c)).array) for c in columns)
    chunks = [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]
    return as_text(pd.Series(pa.concat_arrays(chunks), dtype=_TEXT))


def is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "Mbiuf":
        return column.isna().to_numpy()
    return np.asarray(as_text(column).isin(MISSING) | as_text(column).str.isspace(), bool)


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
