"""Cells to numbers: decimal commas, digit groups, units, and the words for no value."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstgcl.io._cells import as_text, cast, refuse
from skstgcl.io._units import base_unit, duration

_MISSING = "|-|undefined|null|none|nan|na|n/a|no data|<na>|\\n|#n/a|#div/0!|#value!|#num!|#ref!"
_MISSING += "|inf|+inf|-inf|infinity|+infinity|-infinity|∞|-∞"
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING.split("|"), np.nan)
_GROUPS = {".": ", '\u2019\u00a0\u202f", ",": ". '\u2019\u00a0\u202f"}  # by decimal mark
_EXPONENT = r"(?:[eE][-+]?\d+)?"


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where missing or unread
    is_unread: np.ndarray | np.bool_ = np.False_
    units: pd.Series | None = None

    @property
    def is_text(self) -> bool:
        return bool(self.is_unread.any() and np.isnan(self.values).all())


def read_numbers(column: pd.Series, decimal: str | None) -> Numbers:
    if column.dtype.kind in "biuf":
        return Numbers(column.to_numpy(np.float64, na_value=np.nan))
    text, mark = as_text(column), decimal or "."
    if mark == "." and (plain := cast(text.mask(text == ""), pa.float64())) is not None:
        return Numbers(plain)
    text = text.str.replace("\u2212", "-")
    is_number = _fits(text, mark)
    numbers = text[is_number]
    # A column has few tails, such as " ms", and trimming is far faster than capturing them.
    tail_codes, tails = pd.factorize(numbers.str.lstrip(f"0123456789+-{mark}{_GROUPS[mark]}"))
    digits = numbers.str.rstrip("".join(set("".join(tails)) - set("0123456789")))
    digits = digits.str.replace(f"[{_GROUPS[mark]}]", "", regex=True).str.replace(",", ".")
    word_codes, words = pd.factorize(text[~is_number])
    meanings: list[tuple] = [base_unit(re.sub(f"^{_EXPONENT}", "", t).strip()) for t in tails]
    meanings += [duration(cell, mark) or (_WORDS.get(cell.lower()), "") for cell in words]
    factors, units = zip(*meanings, strict=True)

    codes, values = np.empty(len(text), int), np.ones(len(text))
    codes[is_number], codes[~is_number] = tail_codes, len(tails) + word_codes
    values[is_number] = pa.array(digits).cast(pa.float64())
    values *= np.array(factors, float)[codes]
    cell_units = pd.Series(pd.Categorical(units)[codes], column.index) if any(units) else None
    return Numbers(values, np.array([factor is None for factor in factors])[codes], cell_units)


def find_decimal(columns: list[pd.Series], preferred: str | None) -> str | None:
    """The decimal mark that the table's cells prove. None if nothing hints at a comma."""
    texts = [as_text(column) for column in columns if column.dtype.kind not in "biuf"]
    if preferred != "," and not any(text.str.contains(",", regex=False).any() for text in texts):
        return preferred
    for text in [*(text.head(100) for text in texts), *texts]:  # the first rows nearly always tell
        with_point, with_comma = _fits(text, "."), _fits(text, ",")
        if (with_point != with_comma).any():
            return "." if (with_point & ~with_comma).any() else ","
    why = "is ambiguous. Pass `decimal=','` if the comma marks decimals, or else `decimal='.'`."
    for text in texts if preferred is None else ():
        refuse(text, text.str.contains(",") & _fits(text, ","), why)
    return preferred


def _fits(text: pd.Series, mark: str) -> np.ndarray:
    whole = rf"[1-9]\d{{0,2}}(?:[{_GROUPS[mark]}]\d{{3}})+|\d+"
    number = rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    pattern = rf"^{number}[\s\p{{Z}}]*(?:[\pL%°/]\D*)?$"
    return np.asarray(pc.match_substring_regex(pa.array(text), pattern))
