"""Cells to numbers: decimal commas, digit groups, units, and the words for no value."""

import re
from collections.abc import Iterator
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstgcl.io._cells import MISSING, as_text, cast, joined_text, refuse
from skstgcl.io._units import base_unit, duration

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING, np.nan)
_GROUPS = {".": ", '\u2019\u00a0\u202f", ",": ". '\u2019\u00a0\u202f"}  # by decimal mark
_DIGITS, _MINUS, _EXPONENT = "0123456789", "\u2212", r"(?:[eE][-+]?\d+)?"
_BATCH_CELLS = 100_000


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where missing or unread
    is_unread: np.ndarray | np.bool_ = np.False_
    units: pd.Categorical | None = None

    @property
    def is_text(self) -> bool:
        return bool(self.is_unread.any() and np.isnan(self.values).all())

    def cut(self, rows: slice) -> "Numbers":
        is_unread = self.is_unread[rows] if isinstance(self.is_unread, np.ndarray) else np.False_
        units = None if self.units is None else self.units[rows]
        has_units = units is not None and any(units.categories[pd.unique(units.codes)])
        return Numbers(self.values[rows], is_unread, units if has_units else None)


def read_columns(
    columns: list[pd.Series], decimal: str | None, drops_prefixes: bool
) -> Iterator[Numbers]:
    for cells in _batches(columns):
        numbers, n_rows = read_numbers(cells, decimal, drops_prefixes), len(columns[0])
        if len(cells) == n_rows:
            yield numbers
        else:
            yield from (numbers.cut(slice(at, at + n_rows)) for at in range(0, len(cells), n_rows))


def _batches(columns: list[pd.Series]) -> Iterator[pd.Series]:
    """Short columns of text are joined end to end, since a call costs more than their cells."""
    for is_numeric, run in groupby(columns, lambda column: column.dtype.kind in "biuf"):
        size = 1 if is_numeric else _BATCH_CELLS // len(columns[0]) + 1
        for batch in batched(run, size):
            yield batch[0] if len(batch) == 1 else joined_text(batch)


def read_numbers(column: pd.Series, decimal: str | None, drops_prefixes: bool = False) -> Numbers:
    if column.dtype.kind in "biuf":
        return Numbers(column.to_numpy(np.float64, na_value=np.nan))
    text, mark = as_text(column), decimal or "."
    if (plain := _plain(text, mark)) is not None:
        return Numbers(plain)
    text = text.str.strip()
    numbers = text[is_number := _fits(text, mark)]
    # A column has few tails, such as " ms", and trimming is far faster than capturing them.
    tail_codes, tails = pd.factorize(numbers.str.lstrip(f"{_DIGITS}+-.,{_MINUS}{_GROUPS[mark]}"))
    digits = numbers.str.rstrip("".join({*"".join(tails), *_GROUPS[mark]} - set(_DIGITS)))
    if (mantissas := _plain(digits, mark)) is None:
        digits = digits.str.replace(f"[{_GROUPS[mark]}]", "", regex=True)
        mantissas = _plain(digits.str.replace(_MINUS, "-"), mark)
    word_codes, words = pd.factorize(text[~is_number])
    spellings = (re.sub(f"^{_EXPONENT}", "", tail).strip() for tail in tails)
    meanings: list[tuple] = [base_unit(unit, drops_prefixes) for unit in spellings]
    meanings += [duration(cell, mark) or (_WORDS.get(cell.lower()), "") for cell in words]
    factors, units = zip(*meanings, strict=True)

    codes, values = np.empty(len(text), np.int32), np.ones(len(text))
    codes[is_number], codes[~is_number] = tail_codes, len(tails) + word_codes
    values[is_number] = mantissas
    values *= np.array(factors, float)[codes]
    cell_units = pd.Categorical(units)[codes] if any(units) else None
    return Numbers(values, np.array([factor is None for factor in factors])[codes], cell_units)


def _plain(text: pd.Series, mark: str) -> np.ndarray | None:
    if mark == "," and text.str.contains(".", regex=False).any():
        return None
    text = text.str.replace(",", ".") if mark == "," else text
    return cast(text.mask(text == "") if (text == "").any() else text, pa.float64())


def find_decimal(columns: list[pd.Series], preferred: str | None) -> str | None:
    """The decimal mark that the table's cells prove. None if nothing hints at a comma."""
    columns = [column for column in columns if column.dtype.kind not in "biuf"]
    texts = [*map(as_text, _batches(columns))]
    if preferred != "," and not any(text.str.contains(",", regex=False).any() for text in texts):
        return preferred
    for text in [*(text.head(100) for text in texts), *texts]:  # the first rows nearly always tell
        with_point, with_comma = _fits(text, "."), _fits(text, ",")
        if (tells := with_point != with_comma).any():
            start = tells.argmax() - tells.argmax() % len(columns[0])  # of the column that tells
            return "." if (tells & with_point)[start : start + len(columns[0])].any() else ","
    is_ambiguous = any(_comma_numbers(text).any() for text in texts)
    why = "is ambiguous. Pass `decimal=','` if the comma marks decimals, or else `decimal='.'`."
    for text in map(as_text, columns) if preferred is None and is_ambiguous else ():
        refuse(text, _comma_numbers(text), why)
    return preferred


def _comma_numbers(text: pd.Series) -> np.ndarray:
    return np.asarray(text.str.contains(",", regex=False), bool) & _fits(text, ",")


def _fits(text: pd.Series, mark: str) -> np.ndarray:
    whole = rf"[1-9]\d{{0,2}}(?:[{_GROUPS[mark]}]\d{{3}})+|\d+"
    number = rf"[-+{_MINUS}]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    pattern = rf"^\s*{number}[\s\p{{Z}}]*(?:[\pL%°/]\D*)?$"
    return np.asarray(pc.match_substring_regex(pa.array(text), pattern))
