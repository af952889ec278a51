"""Delimited text to a table of text cells, whose index is the line number."""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise, takewhile
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from skstgcl.io import _zabbix
from skstgcl.io._cells import refuse
from skstgcl.io._limits import MAX_COLUMNS, check_columns
from skstgcl.io._names import METRIC, SERVICE, named, time_columns
from skstgcl.io._times import TIME_CELL, TIME_START

_SEPARATORS = "\t;|,"  # commas last, as the likeliest within names and numbers
_DATE = re.compile(rf"{TIME_CELL.pattern}|.{{,30}}\b\d{{1,2}}:\d\d")
_GRAPHITE_COLUMNS = ["target", "time", "value"]
_INFLUX_ANNOTATIONS = ["#group", "#datatype", "#default"]


def read_delimited(data: Any, encoding: str, time: list[str] | None) -> tuple[pd.DataFrame, bool]:
    """The table, and whether it has a header. Only Graphite's rows need none."""
    lines = list(islice(io.TextIOWrapper(pa.BufferReader(data), encoding), 100))
    for line in (line for line in lines if len(line) > MAX_COLUMNS):
        counts = map(re.sub('"[^"]*"', "", line).count, _SEPARATORS)
        check_columns(min(filter(None, counts), default=0))
    if found := _find_bare_rows(lines, time):
        top, separator, width = found
        frame = _read_cells(data, encoding, separator, top, _GRAPHITE_COLUMNS + [""] * (width - 3))
        return frame, False
    return _read_below_header(data, encoding, lines, time), True


def _find_bare_rows(lines: list[str], time: list[str] | None) -> tuple[int, str, int] | None:
    """The first line, separator and width of rows of a name, a time and a value with no header."""
    filled = [number for number, line in enumerate(lines) if _has_content(line)]
    if any(len(line) > csv.field_size_limit() for line in lines):
        return None
    for separator in _SEPARATORS:
        rows = {number: _split(lines[number], separator) for number in filled}
        bare = [number for number, cells in rows.items() if _is_bare_row(cells)]
        if not bare or 2 * len(bare) <= len(filled) - filled.index(bare[0]):
            continue
        # Details of the export, such as "Saved,2026-01-05 10:00,", have no value and no second row.
        names = Counter(rows[number][0] for number in bare)
        top = next((n for n in bare if rows[n][2].strip() or names[rows[n][0]] > 1), bare[0])
        for cells in (rows[number] for number in filled if number < top):
            if len(cells) > 2 and (
                all(map(str.strip, cells[1:3])) or time_columns(cells[1:2], time)
            ):
                return None
        return top, separator, len(rows[top])
    return None


def _is_bare_row(cells: list[str]) -> bool:
    has_three = len(cells) > 2 and not any(map(str.strip, cells[3:]))
    return has_three and bool(_DATE.match(cells[1])) and not TIME_CELL.match(cells[0])


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _read_below_header(
    data: Any, encoding: str, lines: list[str], time: list[str] | None
) -> pd.DataFrame:
    last = _find_header(lines, time)
    below = [line for line in lines[last + 1 :] if _has_content(line) and line.count('"') % 2 == 0]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    separator = sniffer.sniff("".join([lines[last], *below[:1]]), _SEPARATORS).delimiter
    *above, header = (_split(line, separator) for line in lines[: last + 1] if _has_content(line))
    check_columns(len(header) - 1)
    frame = _read_cells(data, encoding, separator, last + 1, header)
    cells = frame.iloc[:, -1]
    if data.find(b'"') >= 0:  # an open one in the last column swallows rows, and keeps the width
        refuse(cells, cells.str.contains(r"[\r\n].*\d(?::\d\d|\d{9})"), "is not closed.")
    if any("#" in line for line in lines[:last]):
        frame = frame[~frame.iloc[:, 0].isin(_INFLUX_ANNOTATIONS)]
    title = max(header[1:], key=len)  # joined exports repeat their header
    if (is_like := frame.iloc[:, header.index(title)].isin([title, f" {title}"])).any() and title:
        is_header = (frame[is_like].iloc[:, 1:].map(str.lstrip) == header[1:]).all(axis=1)
        frame = frame.drop(is_header.index[is_header])
    return frame.set_axis(_columns(above, header, time), axis=1)


def _read_cells(
    data: Any, encoding: str, sep: str, top: int, header: list[str], threads: bool = True
) -> pd.DataFrame:
    odd: list[InvalidRow] = []  # of another width
    reading = ReadOptions(use_threads=threads, skip_rows=top, column_names=header)
    reading.block_size = min(max(reading.block_size, len(header) << 13), 1 << 28)  # many rows
    reading.encoding = encoding.removesuffix("-sig")
    parsing = ParseOptions(delimiter=sep, newlines_in_values=True, ignore_empty_lines=False)
    parsing.invalid_row_handler = lambda row: odd.append(row) or "skip"  # type: ignore
    as_text = ConvertOptions(column_types=dict.fromkeys(header, pa.string()))
    # Arrow reserves a whole block for each column, and the system's heap would not reuse them.
    pool = pa.system_memory_pool() if len(header) < 100 else pa.default_memory_pool()
    try:
        table = read_csv(pa.py_buffer(data), reading, parsing, as_text, pool)
    except pa.ArrowInvalid:
        str(data, encoding)  # whose error shows the place
        raise
    if odd and threads:  # only a read on one thread knows their line numbers
        return _read_cells(data, encoding, sep, top, header, threads=False)
    if row := next((row for row in odd if _has_content(row.text)), None):
        cells = f"{row.actual_columns} cells, but the header has {len(header)}"
        raise ValueError(f"Line {row.number} has {cells}: {row.text[:60]!r}. Correct or remove it.")
    lines = pd.RangeIndex(len(table) + len(odd), name="line") + top + 1
    lines = lines.drop([row.number for row in odd]) if odd else lines
    return table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(lines)


def _has_content(line: str) -> bool:
    return bool(line.strip(f'{_SEPARATORS} "\r\n\x1a'))


def _find_header(lines: list[str], time: list[str] | None) -> int:
    """The line that names the time column, or else the one above the first time."""
    filled = [number for number, line in enumerate(lines) if _has_content(line)]
    if len(filled) < 2:
        raise ValueError("The file has no rows of data." if filled else "The file is empty.")
    candidates = []
    for number, below in pairwise(filled):
        cells = re.split(f"[{_SEPARATORS}]", lines[number])
        if _zabbix.is_table(cells):
            return number
        # "Date,2026-01-05" and "Time,last week" are details of the export.
        if len(cells) > 1 and time_columns(cells, time) and not TIME_CELL.match(cells[1]):
            if re.search(rf"\d:\d\d|{TIME_START}", lines[below]):
                return number
            candidates.append(number)
    return [*candidates, *(a for a, b in pairwise(filled) if TIME_CELL.match(lines[b])), *filled][0]


def _columns(above: list[list[str]], header: list[str], time: list[str] | None) -> pd.Index:
    """Rows of services, metrics and statistics, as pandas and spreadsheets write them."""
    time_name = header[0] if time_columns(header, time) else ""
    is_by_pandas = not (time_name and any(header[1:]))  # with a level's name in each first cell

    def is_level(row: list[str]) -> bool:
        is_full = all(row[:-1]) and (is_by_pandas or len(set(row)) < len(row))
        is_known = not row[0] or named(row[:1], [*SERVICE, *METRIC, "node"])
        return len(row) == len(header) and bool(row[1].strip() and (is_full or is_known))

    levels = [*takewhile(is_level, reversed(above))][::-1]
    if not levels or named(header[1:], ["service", "series", "metric"]) or "__" in " ".join(header):
        return pd.Index(header)
    levels = [*levels, header] if any(header[1:]) else levels
    columns = [[*[""] * (len(levels) - 1), time_name]]
    for cells in list(zip(*levels, strict=True))[1:]:
        # A merged cell of a spreadsheet leaves the rest of its span empty.
        columns.append([a or (cells[-1] and b) for a, b in zip(cells, columns[-1], strict=True)])
    return pd.MultiIndex.from_tuples(columns, names=[row[0] for row in levels])
