"""One series' samples in time order, once it is clear that they are one series."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skstgcl.io._cells import as_text, place
from skstgcl.io._names import PLAIN_METRIC, SCOPE, Name, find_roles, named
from skstgcl.io._options import Options
from skstgcl.io._table import Part
from skstgcl.io._times import Times


class Samples(NamedTuple):
    name: Name
    stamps: np.ndarray  # strictly rising
    values: np.ndarray
    rows: np.ndarray  # of the table
    unit: str
    is_rate: bool = False

    def take(self, at: np.ndarray) -> "Samples":
        return self._replace(stamps=self.stamps[at], values=self.values[at], rows=self.rows[at])


def collect(series: dict, spare: pd.DataFrame, times: Times, options: Options) -> Iterator[Samples]:
    _refuse_other_labels(series, options)
    # From the right, since tables put their labels after their serial numbers.
    codes = {label: _codes(column) for label, column in [*spare.items()][::-1]}
    codes = {label: each for label, each in codes.items() if each.any()}
    units = [as_text(spare[label]).str.strip() for label in named([*spare], ["unit", "units"])]
    stated = pd.Categorical(units[0] + " (stated)") if units else None  # and so not rescaled
    seen = np.empty(0)
    for name, parts in series.items():
        stamps = np.concatenate([times.of_series(part.rows) for part in parts])
        values = np.concatenate([part.numbers.values[part.rows] for part in parts])
        rows = np.concatenate([part.rows for part in parts])
        order = stamps.argsort(kind="stable" if options.duplicates else None)
        order = order[np.isfinite(values[order])]
        stamps, values, rows = stamps[order], values[order], rows[order]
        is_new = stamps != np.concatenate([stamps[:1] - 1, stamps[:-1]])
        clashes = ~is_new[1:] & (values[1:] != values[:-1])
        # The columns of a wide table share their rows, which need one look only.
        is_due = bool(codes) and (clashes.any() or not np.array_equal(rows, seen))
        if is_due and options.duplicates is None:
            seen, label = rows, _label_between(codes, rows, stamps, clashes)
            if label is not None:
                raise _several_series(name, label, parts[0], options)
        if clashes.any() and options.duplicates is None:
            pair = sorted(clashes.argmax() + np.arange(2), key=rows.__getitem__)
            one, other = (f"{values[at]:.15g} in {place(spare.index, rows[at])}" for at in pair)
            hint = " If the clocks went back then, pass `timezone`." * (times.zone is None)
            hint = " Rename a column: several have this name." if np.ptp(rows[pair]) == 0 else hint
            raise ValueError(
                f"{name} has two values at {times.label(stamps[pair])[0]}: {one}, and {other}."
                f"{hint} If a column tells them apart, add it to `service`. If they measure the "
                "same, pass `duplicates='first'`, `duplicates='last'` or `duplicates='mean'`."
            )
        if not is_new.all():
            values = pd.Series(values).groupby(stamps).agg(options.duplicates or "first").to_numpy()
        unit = _only_unit(name, parts, stated, spare.index)
        yield Samples(name, stamps[is_new], values, rows[is_new], unit)


def _codes(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column, use_na_sentinel=False)
    return codes.astype(np.min_scalar_type(len(texts)))


def _only_unit(name: Name, parts: list[Part], stated: Any, index: pd.Index) -> str:
    first_rows: dict[str, int] = {}
    for numbers, rows, _ in parts:
        if (units := stated if numbers.units is None else numbers.units) is not None:
            counted = rows[np.abs(numbers.values[rows]) > 0]  # 0 is 0 in any unit
            codes, firsts = np.unique(units.codes[counted], return_index=True)
            first_rows |= zip(units.categories[codes], counted[firsts], strict=True)
    if len(first_rows) > 1:
        one, other, *_ = (
            f"{repr(u) if u else 'none'} in {place(index, row)}" for u, row in first_rows.items()
        )
        raise ValueError(f"The series {name} mixes units: {one}, and {other}. Use one unit.")
    return next(iter(first_rows), "")


def _refuse_other_labels(series: dict[Name, list[Part]], options: Options) -> None:
    """A replica's legends must agree, and all of a service's replicas share a namespace."""
    seen: dict[tuple[Name, str], str] = {}
    for name, part in ((name, part) for name, parts in series.items() for part in parts):
        differing = []
        for label, text in part.labels.items():
            owner = name._replace(replica=()) if text and SCOPE.search(label) else name
            if seen.setdefault((owner, label), text.casefold()) != text.casefold():
                differing.append((owner, label))
        roles = find_roles([*part.labels], options) if differing else ()
        for owner, label in differing:
            if not any(label in role for role in roles):
                raise _several_series(owner, label, part, options)


def _label_between(
    codes: dict[str, np.ndarray], rows: np.ndarray, stamps: np.ndarray, clashes: np.ndarray
) -> str | None:
    """Series that differ in a spare column, such as a status code, clash or take turns."""
    is_long = len(rows) > 4
    short, long = np.quantile(np.diff(stamps), [0.25, 0.75]) if is_long else (0, 0)
    is_uneven = long > 1.25 * short
    for label in codes if is_uneven or clashes.any() else ():
        own = codes[label][rows]
        differs = own[1:] != own[:-1]
        if (differs & clashes).any() or (is_uneven and differs.mean() > 0.4):
            is_remark = is_long and len(pd.unique(own)) > len(own) / 2  # or an id, and no label
            if not is_remark:
                return label
    return None


def _several_series(name: Name, label: str, part: Part, options: Options) -> ValueError:
    """The advice adds to a role, since a label that lost its role might be merged over."""
    services, metrics, _ = find_roles([*part.labels], options)
    advice = f"Pass `service={[label, *services]}` if that names the service, "
    if not SCOPE.search(label) and (metrics or name.metric == PLAIN_METRIC):
        advice += f"`metric={[*metrics, label]}` to keep them apart, "
    advice += f"or `replica={[*(options.replica or []), label]}` to merge them as replicas."
    return ValueError(f"{name} is several series that differ in {label!r}. {advice}")
