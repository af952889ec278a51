"""Cells to numbers: decimal commas, digit groups, units, and the words for no value."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstgcl.io._blocks import in_blocks
from skstgcl.io._cells import TEXT, Cells, as_text, cast, cells_of, first_cell, may_have, trimmed
from skstgcl.io._units import base_unit

MISSING = [
    *("", "-", "undefined", "null", "none", "nan", "na", "n/a", "no data", "<na>", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
    *("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity", "∞", "-∞"),
]
_WORDS = {"true": "1", "false": "0"} | dict.fromkeys(MISSING, "nan")
_DIGITS_TO_ONES = bytes.maketrans(b"23456789", b"1" * 8)
_GROUPS = " '\u2019\u00a0\u202f"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_UNIT = r"[\s\p{Z}]*(?:[\pL%°/][^\d]*)?"


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # NaN where missing
    is_unread: np.ndarray | None = None
    units: pd.Categorical | None = None

    @property
    def is_text(self) -> bool:
        has_text = self.is_unread is not None and self.is_unread.any()
        return bool(has_text and np.isnan(self.values).all())


def read_numbers(column: pd.Series, decimal: str | None) -> Numbers:
    if column.dtype.kind in "biuf":
        return Numbers(column.to_numpy(np.float64, na_value=np.nan))
    cells = cells_of(column)
    values, is_unread = np.empty(len(cells)), np.zeros(len(cells), bool)

    def read(block: slice) -> tuple[int, pd.Categorical | None]:
        numbers = _from_text(trimmed(cells[block]), decimal or ".")
        values[block] = numbers.values
        if numbers.is_unread is not None:
            is_unread[block] = numbers.is_unread
        return len(numbers.values), numbers.units

    blocks = in_blocks(read, len(cells))
    if all(units is None for _, units in blocks):
        return Numbers(values, is_unread)
    units = [pd.Categorical([""]).repeat(n) if units is None else units for n, units in blocks]
    return Numbers(values, is_unread, pd.api.types.union_categoricals(units))


def _from_text(cells: Cells, mark: str) -> Numbers:
    if mark == "." or not may_have(cells, "."):
        plain = _replaced(cells, ",", ".") if mark == "," else cells
        if (values := cast(plain, pa.float64())) is not None:
            return Numbers(values)

    # The slow checks run on the few shapes. Trimming then takes the cells themselves apart.
    cells = _replaced(cells, "\u2212", "-")
    codes, shapes = _shapes(cells)
    is_number = _fits(shapes, mark)
    rests = pc.utf8_ltrim(pc.if_else(is_number, shapes, ""), f"01.,+-{_GROUPS}").to_pylist()
    unit_of = {rest: re.sub(f"^{_EXPONENT}", "", rest).strip() for rest in set(rests)}
    number = pc.utf8_rtrim(cells, "".join({*"".join(unit_of), *_GROUPS} - set("01")))
    for group in _GROUPS + _other(mark):
        number = _replaced(number, group, "") if may_have(shapes, group) else number
    number = _replaced(number, ",", ".")
    if not pc.all(is_number).as_py():
        word = pc.index_in(pc.ascii_lower(cells), pa.array(list(_WORDS)))
        number = pc.if_else(is_number.take(codes), number, pc.take([*_WORDS.values()], word))
    values = number.cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_unread = number.is_null().to_numpy(zero_copy_only=False)
    if not any(unit_of.values()):
        return Numbers(values, is_unread)
    base_of = {rest: base_unit(unit) for rest, unit in unit_of.items()}
    factors, bases = zip(*map(base_of.__getitem__, rests), strict=True)
    return Numbers(values * np.take(factors, codes), is_unread, pd.Categorical(bases).take(codes))


def _shapes(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    """Each cell's position among the distinct ones, once the digits 2 to 9 are written as 1."""
    joined = pa.concat_arrays(getattr(cells, "chunks", [cells]))
    _, ends, content = joined.buffers()
    ones = pa.py_buffer(content.to_pybytes().translate(_DIGITS_TO_ONES))
    coded = pa.StringArray.from_buffers(len(joined), ends, ones).dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary


def find_decimal(columns: list[pd.Series], preferred: str | None) -> str | None:
    """The decimal mark that the table's cells prove. None if nothing hints at a comma."""
    texts = [c if c.dtype == TEXT else as_text(c) for c in columns if c.dtype.kind not in "biuf"]
    if preferred != "," and not any(may_have(pa.array(text), ",") for text in texts):
        return preferred
    doubt = None
    for n_rows in (100, None):  # the first rows nearly always tell
        for text in (as_text(text.iloc[:n_rows]) for text in texts):
            fits = {mark: np.asarray(_fits(pa.array(text), mark)) for mark in ".,"}
            for mark in ".,":
                if (fits[mark] & ~fits[_other(mark)]).any():
                    return mark
            if not doubt and (has_comma := text.str.contains(",") & fits[","]).any():
                doubt = first_cell(text, has_comma)
    if doubt and not preferred:
        raise ValueError(
            f"The comma of {doubt} may mark decimals or thousands. "
            "Pass `decimal=','` for decimals, or `decimal='.'` for thousands."
        )
    return preferred


def _fits(cells: Cells, mark: str) -> Cells:
    whole = rf"[1-9]\d{{0,2}}(?:[{_GROUPS}{_other(mark)}]\d{{3}})+|\d+"
    number = rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    return pc.match_substring_regex(cells, f"^{number}{_UNIT}$")


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _replaced(cells: Cells, old: str, new: str) -> Cells:
    return pc.replace_substring(cells, old, new) if may_have(cells, old) else cells
