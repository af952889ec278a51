"""A column's cells as text, and their place for a message."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

POOL = pa.system_memory_pool()
"""Arrow's own pool takes huge pages, whose first use is slow on virtual machines."""

TEXT = pd.ArrowDtype(pa.string())


def as_text(column: pd.Series) -> pd.Series:
    """Without surrounding space, and "" where a cell is missing."""
    cells = _cells(column)
    if any(may_have(cells, space) for space in " \t\r\n"):
        cells = pc.ascii_trim_whitespace(cells)
    return pd.Series(cells, column.index, TEXT, column.name)


def is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "Mbiuf":
        return column.isna().to_numpy()
    cells = _cells(column)
    return np.asarray(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)))


def encode(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct cells, and those as text."""
    if column.dtype == TEXT:
        coded = pc.dictionary_encode(_cells(column), memory_pool=POOL)
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()
    codes, uniques = pd.factorize(column, use_na_sentinel=False)
    return codes, as_text(pd.Series(uniques)).tolist()


def may_have(cells: pa.Array | pa.ChunkedArray, part: str) -> bool:
    """False only if no cell has it. A search of the raw bytes takes next to no time."""
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    return any(part.encode() in buffer.to_pybytes() for buffer in buffers if buffer)


def cast(column: pd.Series | pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """The quick way for clean text, where "" is missing; None if any cell needs more care."""
    cells = _cells(column) if isinstance(column, pd.Series) else column
    if pc.any(is_empty := pc.equal(cells, "")).as_py():
        cells = pc.if_else(is_empty, None, cells)
    try:
        cells[:20].cast(kind)  # Arrow goes on after a failure, slowly
        return pc.cast(cells, kind, memory_pool=POOL).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _cells(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    cells = pa.array(column if column.dtype == TEXT else column.astype("string[pyarrow]"))
    return (cells.fill_null("") if cells.null_count else cells).cast(pa.string())


def place(index: pd.Index, row: int) -> str:
    return f"{'line' if index.name == 'line' else 'row'} {index[row]}"


def first_cell(column: pd.Series, is_meant: Any) -> str:
    """Such as ``'x' in column 'cpu', line 7``."""
    row = int(np.argmax(np.asarray(is_meant)))
    return f"{str(column.iloc[row])[:60]!r} in column {column.name!r}, {place(column.index, row)}"
