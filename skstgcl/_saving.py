"""Saved state is builtins and NumPy arrays with a format number, and names no inner class."""

import dataclasses
import typing
from typing import Any

import numpy as np
import pandas as pd

from skstgcl._version import __version__

FORMAT = 3


def stamp() -> dict[str, Any]:
    return {"format": FORMAT, "saved_by": __version__}


def check_format(state: dict[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This model was saved by skstgcl {state['saved_by']} in format {state['format']}, "
            f"which is newer than this version ({__version__}) reads (format {FORMAT}). "
            "Upgrade skstgcl."
        )


def to_plain(record: Any) -> Any:
    """Nested dataclasses become dicts of their fields, so field names are part of the format."""
    if isinstance(record, list) and record and dataclasses.is_dataclass(record[0]):
        return [to_plain(item) for item in record]
    if not dataclasses.is_dataclass(record):
        return record
    return {f.name: to_plain(getattr(record, f.name)) for f in dataclasses.fields(record)}


def from_plain[Record](kind: type[Record], plain: dict[str, Any]) -> Record:
    fields = {}
    for name, hint in typing.get_type_hints(kind).items():
        value = plain[name]
        nested: list[Any] = [
            t for t in (hint, *typing.get_args(hint)) if dataclasses.is_dataclass(t)
        ]
        if nested and isinstance(value, list):
            value = [from_plain(nested[0], item) for item in value]
        elif nested and value is not None:
            value = from_plain(nested[0], value)
        fields[name] = np.asarray(value) if isinstance(value, np.memmap) else value
    return kind(**fields)


def pack_parameter(value: Any) -> Any:
    """pandas objects as plain data, since their pickles do not carry across its versions."""
    if isinstance(value, pd.DataFrame):
        return {"pandas": "frame", "data": {name: _plain_list(value[name]) for name in value}}
    if isinstance(value, pd.Series):
        return {"pandas": "series", "data": dict(zip(value.index, value.tolist(), strict=True))}
    if isinstance(value, pd.Timedelta):
        return {"pandas": "duration", "data": value.value}
    return value


def unpack_parameter(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"pandas", "data"}:
        kinds = {"frame": pd.DataFrame, "series": pd.Series, "duration": pd.Timedelta}
        return kinds[value["pandas"]](value["data"])
    return value


def _plain_list(column: pd.Series) -> list[Any] | np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return column.to_numpy()
    return [None if pd.isna(x) else x if isinstance(x, int | float) else str(x) for x in column]
