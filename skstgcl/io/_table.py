"""Any table, wide or long, as a time column and the rows that make up each series."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skstgcl._panel.table import list_some
from skstgcl.io import _names, _roles
from skstgcl.io._blocks import in_blocks
from skstgcl.io._cells import as_text, encode, first_cell, is_blank, place
from skstgcl.io._names import Name
from skstgcl.io._numbers import Numbers, find_decimal, read_numbers
from skstgcl.io._options import NAME_OPTIONS, Options
from skstgcl.io._roles import Roles


class Part(NamedTuple):
    """Some rows of one column."""

    title: str
    numbers: Numbers
    rows: Any


@dataclass(frozen=True)
class Table:
    series: dict[Name, list[Part]]
    index: pd.Index
    spare: list[pd.Series]  # the columns with no role
    metric_columns: list[str]
    decimal: str | None


def split_off_time(frame: pd.DataFrame, options: Options) -> tuple[pd.Series, pd.DataFrame]:
    """The time column, and the others under text names, without the blank rows."""
    index = frame.index
    if index.dtype.kind not in "iu" or index.name not in (None, "line"):
        frame = frame.to_timestamp() if isinstance(index, pd.PeriodIndex) else frame
        frame = frame.reset_index(names=[n or "" for n in index.names], allow_duplicates=True)
    frame = frame.set_axis([_header(label) for label in frame.columns], axis=1)
    positions = _time_positions(frame, options)
    time = frame.iloc[:, positions[0]]
    is_timeless = is_blank(time)
    for position in positions[1:]:
        time = (as_text(time) + " " + as_text(frame.iloc[:, position])).rename(time.name)
    frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), positions)]
    if is_timeless.any():
        for _, column in frame[is_timeless].items():
            if (has_text := ~is_blank(column)).any():
                raise ValueError(f"{first_cell(column, has_text)} has no time. Remove that row.")
        time, frame = time[~is_timeless], frame[~is_timeless]
    if not len(time):
        raise ValueError("The table has no rows of data.")
    return time, frame


def _time_positions(frame: pd.DataFrame, options: Options) -> list[int]:
    """One column, or those of the date and of the time of day."""
    names = list(frame.columns)
    found = _roles.time_columns(names, options.time)
    _require("time", found, names, options)
    if not found:
        typed = [position for position, kind in enumerate(frame.dtypes) if kind.kind == "M"]
        if not typed and names[:1] != [""]:
            raise ValueError(f"No column of {list_some(names)} is known as the time. Pass `time`.")
        return typed[:1] or [0]
    _refuse_repeats(found, names)
    if found[1:] and not _roles.named(names, options.time):
        is_clock = as_text(frame[found[0]].head(100)).str.contains(r"^\d\d?:\d\d").any()
        found = found[1::-1] if is_clock else found[:1]
    return [names.index(name) for name in found]


def find_series(frame: pd.DataFrame, options: Options) -> Table:
    names = list(frame.columns)
    values = _roles.value_columns(names, options)

    def is_label(name: str) -> bool:
        if values or name.lower().startswith("service"):
            return True
        return read_numbers(frame.iloc[:100, names.index(name)], None).is_text

    roles = Roles.find(names, options, is_label)
    _refuse_repeats(roles.labels, names)
    is_long = bool(values and (roles.labels or options.value))
    others = [column for name, column in frame.items() if name not in roles.labels]
    columns = [c for c in others if c.name in values or (c.name and not is_long)]
    columns = [column for column in columns if not _is_another_time(column)]
    decimal = find_decimal(columns, options.decimal)
    measured = list(_measured(columns, decimal, values))
    titles = {title for title, _ in measured}
    spare = [column for column in others if column.name not in titles]

    if "__name__" in names and spare and not roles.service:
        raise _names.no_service("the series", [str(column.name) for column in spare])
    is_named_by_labels = (roles.service and roles.metric) or (
        is_long and (roles.metric or _roles.value_columns(values, Options()))
    )
    has_telling_headers = len(measured) > 1 or not is_named_by_labels

    found = []
    for labels, rows in _groups(frame, roles):
        service, metric = _names.joined(labels, roles.service), _names.joined(labels, roles.metric)
        if roles.service and not service:
            raise ValueError(
                f"The service, {list_some(roles.service)}, is empty in "
                f"{place(frame.index, rows[0])} ({list_some([*filter(None, labels.values())])}). "
                "Fill it, or pass `service`."
            )
        for title, numbers in measured:
            header = title if has_telling_headers else ""
            text, *rest = [*filter(None, [service, header, metric])] or [title]
            found.append((text, "/".join(rest), labels, Part(title, numbers, rows)))

    known = [*names, *{label for text, *_ in found for label in _names.selector_labels(text)}]
    for option in NAME_OPTIONS[1:]:
        _require(option, _roles.named(known, getattr(options, option)), known, options)
    if not found:
        raise ValueError(f"No column of {list_some(names)} holds numbers.")
    _warn_of_unread(spare, bool(roles.labels), decimal)

    named = []
    for text, metric, labels, part in found:
        name = _names.read_name(text, metric, options)
        replica = (*name.replica, *(labels[label] for label in roles.replica))
        named.append((name._replace(replica=replica), part._replace(title=text)))
    return Table(_merge_spellings(named, options), frame.index, spare, roles.metric, decimal)


def _header(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return "__".join(filter(None, map(_names.clean, parts)))


def _refuse_repeats(used: list[str], names: list[str]) -> None:
    if repeated := [name for name in used if names.count(name) > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Keep one.")


def _require(option: str, found: list[str], names: list[str], options: Options) -> None:
    wanted = options.given.get(option, [])
    if absent := [name for name in wanted if not _roles.named(found, [name])]:
        raise ValueError(f"`{option}` names {absent[0]!r}, which is not among {list_some(names)}.")


def _is_another_time(column: pd.Series) -> bool:
    is_so_named = _roles.time_columns([str(column.name)], None)
    return bool(is_so_named and (read_numbers(column.head(100), None).values > 6e8).all())


def _measured(
    columns: list[pd.Series], decimal: str | None, required: list[str]
) -> Iterator[tuple[str, Numbers]]:
    for column in columns:
        numbers = read_numbers(column, decimal)
        if numbers.is_text and column.name not in required:
            continue
        if numbers.is_unread is not None and numbers.is_unread.any():
            cell = first_cell(column, numbers.is_unread)
            mark = f" with this table's decimal mark, {decimal!r}" if decimal else ""
            raise ValueError(f"{cell} is not a number{mark}. Correct it, or empty the cell.")
        yield str(column.name), numbers


def _groups(frame: pd.DataFrame, roles: Roles) -> Iterator[tuple[dict[str, str], Any]]:
    """Each combination of labels with its rows, in order of appearance."""
    if not roles.labels:
        yield {}, slice(None)
        return
    n_rows = len(frame)
    group, coded, n_groups = np.zeros(n_rows, np.uint8), {}, 1
    for name in roles.labels:
        codes, uniques = encode(frame[name])
        coded[name] = codes, [*map(_names.clean, uniques.tolist())]
        n_groups *= len(uniques)
        group = group.astype(np.min_scalar_type(n_groups), copy=False)
        group *= len(uniques)
        group += codes
        if n_groups > n_rows:  # or the next product could overflow
            group, used = pd.factorize(group)
            n_groups = len(used)
    for rows in sorted(_rows_by_group(group, n_groups), key=itemgetter(0)):
        yield {name: texts[codes[rows[0]]] for name, (codes, texts) in coded.items()}, rows


def _rows_by_group(group: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """Group and row make one key, which sorts in place, in a fraction of argsort's memory."""
    n_rows = len(group)
    kind = np.min_scalar_type(n_groups * n_rows)
    keys = np.arange(n_rows, dtype=kind)
    in_blocks(lambda at: np.add(keys[at], group[at].astype(kind) * n_rows, out=keys[at]), n_rows)
    keys.sort()
    firsts = np.arange(n_groups + 1, dtype=kind) * n_rows
    bounds = np.searchsorted(keys, firsts)
    for used in np.flatnonzero(np.diff(bounds)):
        keys[bounds[used] : bounds[used + 1]] -= firsts[used]
    return np.split(keys, np.unique(bounds)[1:-1])


def _warn_of_unread(spare: list[pd.Series], has_labels: bool, decimal: str | None) -> None:
    """Beside labels, only a column of fractions looks like a measurement."""

    def is_loss(column: pd.Series) -> bool:
        values = read_numbers(column.head(1000), decimal).values
        if has_labels:
            return bool((values[np.isfinite(values)] % 1).any())
        is_row_number = len(values) > 1 and (np.diff(values) == 1).all()
        return not is_row_number and not is_blank(column).all()

    if unread := [column.name for column in spare if is_loss(column)]:
        warnings.warn(f"These columns are not read as metrics: {list_some(unread)}.", stacklevel=4)


def _merge_spellings(named: list[tuple[Name, Part]], options: Options) -> dict[Name, list[Part]]:
    spellings = []
    for level, key in enumerate(["services", "metrics"]):
        counts: Counter[str] = Counter()
        for name, part in named:
            counts[str(name[level])] += np.size(part.rows)
        spellings.append(_names.one_spelling(counts, options.earlier.get(key, "")))
    series = defaultdict(list)
    for (service, metric, replica), part in named:
        series[Name(spellings[0][service], spellings[1][metric], replica)].append(part)
    return series
