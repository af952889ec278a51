"""A column's cells as text, and their place for a message."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

POOL = pa.system_memory_pool()
"""Arrow's own pool takes huge pages, whose first use is slow on virtual machines."""

TEXT = pd.ArrowDtype(pa.string())
CODED = pa.dictionary(pa.int32(), pa.string())
TEXT_DTYPES = {pa.string(): TEXT, CODED: pd.ArrowDtype(CODED)}

Cells: TypeAlias = pa.Array | pa.ChunkedArray


def cells_of(column: pd.Series) -> Cells:
    """With "" where a cell is missing."""
    is_arrow = column.dtype in TEXT_DTYPES.values()
    cells = pa.array(column if is_arrow else column.astype("string[pyarrow]")).cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def trimmed(cells: Cells) -> Cells:
    return pc.ascii_trim_whitespace(cells) if may_have(cells, *" \t\r\n") else cells


def as_text(column: pd.Series) -> pd.Series:
    """Without surrounding space, and "" where a cell is missing."""
    return pd.Series(trimmed(cells_of(column)), column.index, TEXT, column.name)


def is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "Mbiuf":
        return column.isna().to_numpy()
    cells = cells_of(column)
    return np.asarray(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)))


def encode(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among some distinct cells, and those as text."""
    if column.dtype != TEXT_DTYPES[CODED] or column.hasnans:
        codes, uniques = pd.factorize(column, use_na_sentinel=False)
        return codes.astype(np.min_scalar_type(len(uniques))), as_text(pd.Series(uniques))
    chunks = pa.chunked_array(pa.array(column)).unify_dictionaries(POOL).chunks
    uniques = pd.Series(chunks[0].dictionary, dtype=TEXT)
    kind = np.min_scalar_type(len(uniques))
    return np.concatenate([c.indices for c in chunks], dtype=kind, casting="unsafe"), uniques


def may_have(cells: Cells, *parts: str) -> bool:
    """False only if no cell has any part. A search of the raw bytes takes next to no time."""
    for chunk in filter(len, getattr(cells, "chunks", [cells])):
        texts = getattr(chunk, "dictionary", chunk)
        _, ends, content = texts.buffers()
        start, end = np.frombuffer(ends, np.int32)[[texts.offset, texts.offset + len(texts)]]
        raw = content[start:end].to_pybytes() if end > start else b""
        if any(part.encode() in raw for part in parts):
            return True
    return False


def cast(cells: Cells, kind: pa.DataType) -> np.ndarray | None:
    """The quick way for clean text, where "" is missing; None if any cell needs more care."""
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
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
    cell = column.iloc[row]
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return f"{text[:60]!r} in column {column.name!r}, {place(column.index, row)}"
