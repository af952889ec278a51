"""Cells to numbers: decimal commas, digit groups, units, and the words for no value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstgcl.io._cells import as_text, cast, first_cell
from skstgcl.io._units import base_unit

_MISSING = (
    "|-|undefined|null|none|nan|na|n/a|no data|<na>|\\n|#n/a|#div/0!|#value!|#num!|#ref!"
    "|inf|+inf|-inf|infinity|+infinity|-infinity|∞|-∞"
)
_WORDS = {"true": "1", "false": "0"} | dict.fromkeys(_MISSING.split("|"), "nan")
_GROUP = "[ '\u2019\u00a0\u202f]"
_UNIT = r"[\s\p{Z}]*(?P<unit>[\pL%°/][^\d]*)?$"
_EXPONENT = r"(?:[eE][-+]?\d+)?"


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
    text = as_text(column)
    if decimal != "," and (values := cast(text.mask(text == ""), pa.float64())) is not None:
        return Numbers(values)

    cells = pa.array(text.str.replace("\u2212", "-", regex=False))
    parts = pc.extract_regex(cells, f"^(?P<number>{_number(decimal or '.')}){_UNIT}")
    number = pc.struct_field(parts, "number")
    number = pc.replace_substring_regex(number, f"{_GROUP}|[{_other(decimal or '.')}]", "")
    word = pc.index_in(pc.utf8_lower(cells), pa.array(list(_WORDS)))
    number = pc.coalesce(pc.replace_substring(number, ",", "."), pc.take([*_WORDS.values()], word))
    values = number.cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_unread = number.is_null().to_numpy(zero_copy_only=False)

    units = pc.struct_field(parts, "unit").fill_null("").dictionary_encode().to_pandas().array
    if not any(units.categories):
        return Numbers(values, is_unread)
    factors, bases = zip(*map(base_unit, units.categories), strict=True)
    return Numbers(
        values * np.take(factors, units.codes), is_unread, pd.Categorical(bases).take(units.codes)
    )


def find_decimal(columns: list[pd.Series], preferred: str | None) -> str | None:
    """The decimal mark that the table's cells prove. None if nothing hints at a comma."""
    columns = [column for column in columns if column.dtype.kind not in "biuf"]
    if preferred != "," and not any(
        as_text(c).str.contains(",", regex=False).any() for c in columns
    ):
        return preferred
    proofs: dict[str, str] = {}
    doubt = None
    for text in map(as_text, columns):
        fits = {mark: text.str.contains(f"^{_number(mark)}{_UNIT}") for mark in ".,"}
        for mark in fits.keys() - proofs.keys():
            if (proves := fits[mark] & ~fits[_other(mark)]).any():
                proofs[mark] = first_cell(text, proves)
        if not doubt and (has_comma := fits[","] & text.str.contains(",", regex=False)).any():
            doubt = first_cell(text, has_comma)
    if len(proofs) == 2:
        raise ValueError(
            f"The table mixes decimal marks: {proofs['.']}, but {proofs[',']}. Use one throughout."
        )
    if doubt and not proofs and not preferred:
        raise ValueError(
            f"The comma of {doubt} may mark decimals or thousands. "
            "Pass `decimal=','` for decimals, or `decimal='.'` for thousands."
        )
    return next(iter(proofs), preferred)


def _number(mark: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:(?:{_GROUP}|[{_other(mark)}])\d{{3}})+|\d+"
    return rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


def _other(mark: str) -> str:
    return "," if mark == "." else "."
