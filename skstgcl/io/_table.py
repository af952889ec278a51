"""Any table, wide or long, as a time column and the rows that make up each series."""

import re
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io import _names
from skstgcl.io._cells import as_text, is_blank, place, refuse
from skstgcl.io._limits import check_labels, check_series
from skstgcl.io._names import Name, joined, named, time_columns
from skstgcl.io._numbers import Numbers, find_decimal, read_columns, read_numbers
from skstgcl.io._options import Options, require
from skstgcl.io._times import TIME_CELL

_VALUE = ["value", "metricvalue", "val"]
_ID = re.compile(r"(?i:(?:^|[\W_]|item|host|node|device|sensor|server|metric)id)$|[a-z]I[dD]$")
_LEDGER_FORM = re.compile(r"\([\d.,]+\)|[\d.,]+-")  # negative numbers, and so no remarks


class Part(NamedTuple):  # some rows of one column
    numbers: Numbers
    rows: np.ndarray
    labels: dict[str, str]


def split_off_time(frame: pd.DataFrame, options: Options) -> tuple[pd.Series, pd.DataFrame]:
    """The time column, and the others under text names, without the blank rows."""
    index, frame = frame.index, frame.set_axis(_names.column_titles(frame.columns), axis=1)
    if index.dtype.kind not in "iu" or index.name not in (None, "line"):
        frame = frame.to_timestamp() if isinstance(index, pd.PeriodIndex) else frame
        frame = frame.reset_index(names=[str(n or "") for n in index.names], allow_duplicates=True)
    names = list(frame.columns)
    require("time", names, options, _names.key)
    found = time_columns(names, options.time)
    _refuse_repeats(found, names)
    if found[1:] and not named(names, options.time):  # a time of day needs its date
        is_clock = as_text(frame[found[0]].head(100)).str.contains(r"^\s*\d\d?:\d\d").any()
        found = found[1::-1] if is_clock else found[:1]
    typed = [position for position, kind in enumerate(frame.dtypes) if kind.kind == "M"]
    if not (typed or names[:1] == [""]) and (is_time := [*filter(TIME_CELL.match, found or names)]):
        raise ValueError(
            f"The table has no header: its first row holds the time {is_time[0][:60]!r}. Add a row "
            "that names the columns, such as 'time,service,metric,value'."
        )
    if not (found or typed or names[:1] == [""]):
        raise ValueError(f"No column of {list_some(names)} is known as the time. Pass `time`.")
    positions = [names.index(name) for name in found] or typed[:1] or [0]
    time = frame.iloc[:, positions[0]]
    is_timeless = is_blank(time)
    for position in positions[1:]:
        time = (as_text(time) + " " + as_text(frame.iloc[:, position])).rename(time.name)
    frame = frame.iloc[:, np.delete(np.arange(len(names)), positions)]
    for _, column in frame[is_timeless].items() if is_timeless.any() else ():
        refuse(column, ~is_blank(column), "has no time. Remove that row.")
    if is_timeless.all():
        raise ValueError("The table has no rows of data.")
    return (time[~is_timeless], frame[~is_timeless]) if is_timeless.any() else (time, frame)


def find_series(frame: pd.DataFrame, options: Options) -> tuple[dict, pd.DataFrame, str | None]:
    """The parts of each name, the spare columns, which have no role, and the decimal mark."""
    names = list(frame.columns)
    values = named(names, options.value) or named(names, _VALUE)[:1]

    def is_label(name: str) -> bool:  # and not a wide table's service that is called "app"
        is_text = read_numbers(frame.iloc[:100, names.index(name)], None).is_text
        return bool(is_text or values or name.lower().startswith("service"))

    services, metrics, replicas = _names.find_roles(names, options, is_label)
    labels = services + metrics + replicas
    _refuse_repeats(labels, names)
    is_long = bool(values and (labels or options.value))
    wanted = set(values if is_long else names) - {"", *labels}
    columns = [column for name, column in frame.items() if name in wanted]
    measured, decimal = _read_columns(columns, values, options)
    if not services and not named(names, options.value) and len(measured) > 1:
        _refuse_numbered_series(measured, bool(values), options)
    spare = frame.drop(columns=[*labels, *(title for title, _ in measured)])
    check_labels(spare.shape[1])
    if "__name__" in names and spare.shape[1] and not services:
        raise _names.no_service("the series", list(spare))
    is_named = (metrics and (services or is_long)) or (is_long and named(values, _VALUE))
    found: list[tuple] = []
    for texts, rows in _groups(
        frame, [*labels, *filter(_names.SCOPE.search, spare)], len(measured)
    ):
        service, metric = joined(map(texts.get, services)), joined(map(texts.get, metrics))
        if services and not service:
            where = f"{place(frame.index, rows[0])} ({list_some([*filter(None, texts.values())])})"
            raise ValueError(f"The service, {list_some(services)}, is empty in {where}.")
        for title, numbers in measured:
            header = "" if is_named and len(measured) == 1 else title
            text, *rest = [*filter(None, [service, header, metric])] or [title]
            *name, replica = _names.read_name(text, joined(rest), options)
            part = Part(numbers, rows, texts | _names.legend_labels(text))
            found.append((*name, (*replica, *map(texts.get, replicas)), part))
    known = [*dict.fromkeys([*names, *(label for *_, part in found for label in part.labels)])]
    for option in (*Name._fields, "value"):
        require(option, known, options, _names.key)
    if not found:
        raise ValueError(f"No column of {list_some(names)} holds numbers.")
    if unread := [name for name, column in spare.items() if _is_data(column, labels, decimal)]:
        warnings.warn(f"These columns are not read as metrics: {list_some(unread)}.", stacklevel=3)
    return _by_name(found, options), spare, decimal


def _refuse_repeats(used: list[str], names: list[str]) -> None:
    if repeated := [name for name in used if names.count(name) > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Keep one.")


def _refuse_numbered_series(measured: list[tuple], has_value: bool, options: Options) -> None:
    """Whole numbers that recur, beside a value or under the name of an id, may be labels."""
    earlier = set(options.spelled("services"))
    for title, numbers in measured:
        is_suspect = _ID.search(title) or (has_value and not named([title], _VALUE))
        if is_suspect and title not in earlier:
            ids = numbers.values
            if (ids == ids.round()).all() and len(pd.unique(ids)) <= len(ids) / 2:
                raise ValueError(
                    f"The numbers in column {title!r} may tell series apart. Pass "
                    f"`service={title!r}` if they do. If not, list all the metrics in `value`."
                )


def _read_columns(columns: list[pd.Series], required: list[str], options: Options) -> tuple:
    """The title and numbers of each column that holds a metric, and the decimal mark."""
    measured, decimal = [], find_decimal(columns, options.decimal)
    mark = f" with this table's decimal mark, {decimal!r}" if decimal else ""
    all_numbers = read_columns(columns, decimal, hasattr(options, "drops_prefixes"))
    for column, numbers in zip(columns, all_numbers, strict=True):
        is_time = (numbers.values[:100] > 6e8).all() and time_columns([column.name], None)
        is_text = numbers.is_text and not _LEDGER_FORM.fullmatch(str(column.iloc[0]))
        if not is_time and (column.name in required or not is_text):
            refuse(column, numbers.is_unread, f"is not a number{mark}. Correct or empty the cell.")
            measured.append((column.name, numbers))
    return measured, decimal


def _groups(
    frame: pd.DataFrame, labels: list[str], width: int
) -> list[tuple[dict[str, str], np.ndarray]]:
    """Each combination of labels, which has ``width`` series, with its rows, in their order."""
    if not labels:
        return [({}, np.arange(len(frame)))]
    numbers = frame.groupby(labels, sort=False, dropna=False, observed=True).ngroup()
    check_series((n_groups := numbers.max() + 1) * max(width, 1))
    numbers = numbers.to_numpy(np.min_scalar_type(n_groups))  # small ones sort in linear time
    groups = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
    groups.sort(key=lambda rows: rows[0])
    firsts = frame[labels].iloc[[rows[0] for rows in groups]].apply(as_text).map(_names.clean)
    return list(zip(firsts.to_dict("records"), groups, strict=True))


def _is_data(column: pd.Series, labels: list[str], decimal: str | None) -> bool:
    values = read_numbers(column.head(1000), decimal).values
    if labels:  # beside which only fractions look like a measurement
        return bool((values[np.isfinite(values)] % 1).any())
    is_row_number = len(values) > 1 and (np.diff(values) == 1).all()
    return not is_row_number and not is_blank(column).all()


def _by_name(found: list[tuple], options: Options) -> dict[Name, list[Part]]:
    services, metrics, replicas, parts = zip(*found, strict=True)
    counts, series = [len(part.rows) for part in parts], defaultdict(list)
    services = _names.one_spelling(services, counts, options.spelled("services"))
    metrics = _names.one_spelling(metrics, counts, options.spelled("metrics"))
    for service, metric, replica, part in zip(services, metrics, replicas, parts, strict=True):
        series[Name(service, metric, replica)].append(part)
    return series
