"""One series' samples in time order, once it is clear that they are one series."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skstgcl.io._cells import as_text, encode, place
from skstgcl.io._names import Name, selector_labels
from skstgcl.io._options import Options
from skstgcl.io._roles import unit_columns
from skstgcl.io._table import Part, Table
from skstgcl.io._times import Times


@dataclass(frozen=True)
class Samples:
    name: Name
    stamps: np.ndarray  # strictly rising
    values: np.ndarray  # finite
    unit: str


def collect_samples(table: Table, times: Times, options: Options) -> list[Samples]:
    coded = {str(column.name): encode(column)[0] for column in table.spare}
    spare = {name: codes for name, codes in coded.items() if codes.any()}
    unit_cells = [as_text(c) for c in table.spare if unit_columns([str(c.name)])]
    stated_units = pd.Categorical(unit_cells[0]) if unit_cells else None
    collected: list[Samples] = []
    for name, parts in table.series.items():
        _refuse_other_labels(name, parts)
        stamps = _join([times.of_series(part.rows) for part in parts])
        values = _join([part.numbers.values[part.rows] for part in parts])
        rows = _join([_row_numbers(part) for part in parts])
        is_in_order = (stamps[1:] >= stamps[:-1]).all()
        if not (is_in_order and np.isfinite(values).all()):
            (kept,) = np.nonzero(np.isfinite(values))
            if not is_in_order:
                kept = kept[_time_order(stamps[kept])]
            stamps, values, rows = stamps[kept], values[kept], rows[kept]
        unit = _only_unit(name, parts, stated_units, table.index)
        if spare and len(stamps) > 1 and options.duplicates is None:
            _refuse_mixture(name, stamps, values, rows, spare, table)
        if (is_repeat := stamps[1:] == stamps[:-1]).any():
            conflicts = np.flatnonzero(is_repeat & (values[1:] != values[:-1]))
            if len(conflicts) and options.duplicates is None:
                pair = conflicts[0] + np.arange(2)
                raise _conflict(name, times, stamps[pair], values[pair], table.index[rows[pair]])
            merged = pd.Series(values).groupby(stamps).agg(options.duplicates or "first")
            stamps, values = merged.index.to_numpy(), merged.to_numpy()
        if collected and np.array_equal(stamps, collected[-1].stamps):
            stamps = collected[-1].stamps  # held, and placed on the grid, once
        collected.append(Samples(name, stamps, values, unit))
    return collected


def _join(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)  # wide columns share stamps


def _row_numbers(part: Part) -> np.ndarray:
    return np.arange(len(part.numbers.values)) if isinstance(part.rows, slice) else part.rows


def _time_order(stamps: np.ndarray) -> np.ndarray:
    """Equal stamps keep their order. Only they need the stable sort, which is far slower."""
    order = np.argsort(stamps)
    return order if np.diff(stamps[order]).all() else np.argsort(stamps, kind="stable")


def _only_unit(
    name: Name, parts: list[Part], stated: pd.Categorical | None, index: pd.Index
) -> str:
    first_rows: dict[str, int] = {}
    for part in parts:
        if (units := stated if part.numbers.units is None else part.numbers.units) is not None:
            rows, values = _row_numbers(part), part.numbers.values[part.rows]
            counted = rows[np.isfinite(values) & (values != 0)]  # 0 is 0 in any unit
            codes, firsts = np.unique(units.codes[counted], return_index=True)
            first_rows |= zip(units.categories[codes], counted[firsts], strict=True)
    if len(first_rows) > 1:
        one, other, *_ = (
            f"{repr(unit) if unit else 'none'} in {place(index, row)}"
            for unit, row in first_rows.items()
        )
        raise ValueError(f"The series {name} mixes units: {one}, and {other}. Use one unit.")
    has_units_in_cells = any(part.numbers.units is not None for part in parts)
    return next(iter(first_rows), "") if has_units_in_cells else ""


def _refuse_other_labels(name: Name, parts: list[Part]) -> None:
    if len(parts) > 1:
        labels = pd.DataFrame([selector_labels(part.title) for part in parts])
        for label in labels.columns[labels.nunique(dropna=False) > 1]:
            if labels[label].str.casefold().nunique(dropna=False) > 1:
                raise _several_series(name, label, "", ["__name__"])


def _refuse_mixture(
    name: Name,
    stamps: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    spare: dict[str, np.ndarray],
    table: Table,
) -> None:
    """Series that a spare column tells apart, such as a status code, clash or take turns."""
    for label, all_codes in spare.items():
        codes = all_codes[rows]
        differs = codes[1:] != codes[:-1]
        if not differs.any() or (len(rows) > 4 and len(pd.unique(codes)) > len(rows) / 2):
            continue  # the latter is an id or a remark, and no label
        gaps = np.diff(stamps)
        short, long = np.quantile(gaps, [0.25, 0.75])
        if not (len(rows) > 4 and long > 1.25 * short and differs.mean() > 0.4):
            differs &= (gaps == 0) & (np.diff(values) != 0)
        if differs.any():
            where = f", first in {place(table.index, rows[np.argmax(differs) + 1])}"
            raise _several_series(name, label, where, table.metric_columns)


def _several_series(name: Name, label: str, where: str, metric: list[str]) -> ValueError:
    return ValueError(
        f"{name} is several series that differ in {label!r}{where}. Pass `service={label!r}` if "
        f"that names the service, `metric={[*metric, label]}` to keep them apart, or "
        f"`replica={label!r}` to merge them."
    )


def _conflict(
    name: Name, times: Times, stamps: np.ndarray, values: np.ndarray, rows: pd.Index
) -> ValueError:
    hint = " If the clocks went back then, pass `timezone` instead." * (times.zone is None)
    if not rows.is_unique:
        hint = " Or rename a column, since several have this name."
    return ValueError(
        f"The series {name} has two values at {times.label(stamps)[0]}: {values[0]:.15g} in "
        f"{place(rows, 0)}, and {values[1]:.15g} in {place(rows, 1)}. Pass `duplicates='first'`, "
        f"`duplicates='last'` or `duplicates='mean'`.{hint}"
    )
