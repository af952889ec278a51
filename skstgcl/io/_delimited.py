"""Delimited text to a table, whose index is the line number."""

import contextlib
import csv
import io
import itertools
import mmap
import re

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from skstgcl.io._cells import CODED, POOL, TEXT_DTYPES, as_text, first_cell, may_have
from skstgcl.io._kinds import column_kinds
from skstgcl.io._numbers import MISSING
from skstgcl.io._options import Options
from skstgcl.io._roles import named, time_columns

Content = bytes | mmap.mmap

_NULLS = [spell(word) for word in MISSING for spell in (str.lower, str.upper, str.capitalize)]
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
_SAMPLE_ROWS = 20
_TIME = re.compile(r"[\s\"]*(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{10,19}\b)")
_HAS_TIME = re.compile(rf"\d:\d\d|{_TIME.pattern}")


def read_delimited(data: Content, encoding: str, options: Options) -> pd.DataFrame:
    text = io.TextIOWrapper(pa.BufferReader(data), encoding, newline="")
    lines = list(itertools.islice(text, _MOST_TITLE_LINES))
    last, is_named = _find_header(lines, options.time)
    below = [line for line in lines[last + 1 :] if _has_content(line) and not line.count('"') % 2]
    if not any(map(_has_content, lines[last + 1 :])) and len(lines) < _MOST_TITLE_LINES:
        raise ValueError(f"The file has no rows of data below line {last + 1}.")
    separator = _separator([lines[last], *below[:1]], last + 1)
    rows = [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for line in lines[: last + 1] + below[:_SAMPLE_ROWS]
    ]
    names = _column_names(rows[: last + 1], is_named)
    kinds = column_kinds(names, rows[last + 1 :], options)

    frame = _read_cells(data, encoding, separator, last + 1, kinds).set_axis(names, axis=1)
    if not isinstance(frame.dtypes.iloc[-1], pd.ArrowDtype):
        return frame  # an open quote or a repeated header is no number or time
    _refuse_open_quote(frame.iloc[:, -1])
    return _without_repeats(frame, rows[last])


def _separator(header_and_row: list[str], line_number: int) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|,")  # commas are the likeliest within names and numbers
    try:
        sample = "\n".join(line.rstrip("\r\n") for line in header_and_row)
        return sniffer.sniff(sample, _SEPARATORS).delimiter
    except csv.Error:
        raise ValueError(
            f"The header in line {line_number} and the row below it do not have the same number "
            "of cells, separated by commas, semicolons, tabs or bars."
        ) from None


def _read_cells(
    data: Content, encoding: str, separator: str, above: int, kinds: list[pa.DataType]
) -> pd.DataFrame:
    width = len(kinds)
    skipped, malformed = [], []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if _has_content(row.text):
            malformed.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    names = [str(number) for number in range(width)]
    reading = pyarrow.csv.ReadOptions(
        column_names=names,
        skip_rows=above,
        encoding=encoding.removesuffix("-sig"),
        block_size=min(max(1 << 18, width << 13), 1 << 28),
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=b'"' in data[: 1 << 16],  # slower, and only for files that quote
        ignore_empty_lines=False,
    )

    def read(kinds: list[pa.DataType]) -> pa.Table:
        types = dict(zip(names, kinds, strict=True))
        converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS)
        return pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, converting, POOL)

    def read_with_care() -> pa.Table:
        texts = [kind if kind == CODED else pa.string() for kind in kinds]
        for quick in [texts] if kinds == texts else [kinds, texts]:
            with contextlib.suppress(pa.ArrowInvalid):
                return read(quick)
        # Only a read on one thread knows an odd row's number.
        reading.use_threads, parsing.invalid_row_handler = False, skip_if_blank
        return read(texts)

    try:
        table = read_with_care()
    except pa.ArrowInvalid:
        str(data, encoding)  # its error is the clearer one
        if not malformed:
            raise
        raise ValueError(
            f"Line {malformed[0].number} has {malformed[0].actual_columns} cells, but the header "
            f"has {width}: {malformed[0].text[:60]!r}. Correct or remove that line."
        ) from None
    lines = pd.RangeIndex(above + 1, above + 1 + len(table) + len(skipped), name="line")
    frame = table.to_pandas(POOL, types_mapper=TEXT_DTYPES.get, split_blocks=True)
    return frame.set_axis(lines.drop(skipped) if skipped else lines)


def _refuse_open_quote(column: pd.Series) -> None:
    """In the last column it swallows the rows below, and still leaves the right number of cells."""
    if may_have(pa.array(column), "\r", "\n"):
        swallows = as_text(column).str.contains(r"[\r\n].*\d(?::\d\d|\d{9})")
        if swallows.any():
            raise ValueError(f"The quote before {first_cell(column, swallows)} is not closed.")


def _without_repeats(frame: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Exports that were joined with ``cat`` repeat their header."""
    if not header[-1] or not may_have(pa.array(frame.iloc[:, -1]), header[-1]):
        return frame
    is_header = (frame.iloc[:, -1] == header[-1]).to_numpy(bool, copy=True)
    is_header[is_header] = (frame[is_header].iloc[:, 1:].to_numpy() == header[1:]).all(axis=1)
    return frame[~is_header]


def _has_content(line: str) -> bool:
    return bool(line.strip(f'{_SEPARATORS} "\r\n\x1a'))


def _find_header(lines: list[str], time: list[str] | None) -> tuple[int, bool]:
    """The header's last line, and whether it names the time column."""
    filled = [number for number, line in enumerate(lines) if _has_content(line)]
    if not filled:
        raise ValueError("The file is empty.")
    candidates = []
    for number, below in itertools.zip_longest(filled, filled[1:]):
        cells = [cell.strip() for cell in re.split(f"[{_SEPARATORS}]", lines[number])]
        # "Date,2026-01-05" and "Time,last week" are details of the export.
        if len(cells) > 1 and time_columns(cells, time) and not _TIME.match(cells[1]):
            if below and _HAS_TIME.search(lines[below]):
                return number, True
            candidates.append(number)
    if candidates:
        return candidates[0], True
    above_data = (a for a, below in itertools.pairwise(filled) if _TIME.match(lines[below]))
    return next(above_data, filled[0]), False


def _column_names(rows: list[list[str]], is_named: bool) -> list[str]:
    """Join a row of services above a row of metrics, as pandas and spreadsheets write them."""
    *above, names = rows
    if is_named and len(above) >= 2 and not any(names[1:]):
        names = [names[0], *above.pop()[1:]]
    elif not is_named and named(names[:1], ["metric"]) and above:
        names = ["", *names[1:]]
    services = above[-1] if above else []
    is_over_metrics = len(services) == len(names) and services[1].strip()
    if not is_over_metrics or (services[0] and not named(services[:1], ["service", "node"])):
        return names
    if named(names, ["service", "series", "metric"]) or any("__" in name for name in names):
        return names
    spanned = pd.Series([name or None for name in services[1:]]).ffill()  # merged cells
    return [
        names[0],
        *(name and f"{s}__{name}" for s, name in zip(spanned, names[1:], strict=True)),
    ]
