"""From a file to a table."""

import csv
import gzip
import json
import os
import re
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from skstgcl.io import _graphite
from skstgcl.io._delimited import read_delimited
from skstgcl.io._json import read_json
from skstgcl.io._limits import FREE_BYTES, FREE_CELLS, MAX_GROWTH, check_columns
from skstgcl.io._options import Options
from skstgcl.io._wide import to_wide

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'[\s[]*+(\{\s*"\w+"\s*:|\]\s*$)|\s*\[\s*\[')
_BLOCK = 1 << 20


def read_metrics(
    path: str | os.PathLike[str], *, encoding: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read a monitoring export, gzipped or not, as the detector's frame.

    It may be CSV, TSV or Parquet, or come from Prometheus, VictoriaMetrics, CloudWatch, Graphite or
    Zabbix.

    ``encoding`` is for text that is not UTF-8 or UTF-16. The options, the result and the errors are
    those of ``to_wide``. Read a file that is to be scored with ``like=training_frame``.
    """
    table, columns = _read_table(Path(path).expanduser(), encoding, options)
    return to_wide(table, **options | columns)


def _read_table(path: Path, encoding: str | None, options: dict) -> tuple[pd.DataFrame, dict]:
    data = path.read_bytes()
    data = _unpacked(data) if data[:2] == b"\x1f\x8b" else data
    if data[:4] == b"PAR1":
        return _read_parquet(data), {}
    if data[:4] == b"PK\x03\x04":
        raise ValueError("The file is a workbook or a zip archive. Save its table as CSV.")
    encoding = encoding or json.detect_encoding(data[:4])
    start = data[:200].decode(encoding, "ignore")
    naming = {name: options.get(name) for name in ("time", "service", "metric", "pattern", "step")}
    settled = Options(options.get("like"), replica=None, **naming)
    try:
        if path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(start):
            return read_json(str(data, encoding), settled)
        table, has_header = read_delimited(data, encoding, settled.time)
        return (table, {}) if has_header else _graphite.from_csv(table, settled)
    except UnicodeDecodeError as error:
        odd = error.object[max(error.start - 20, 0) : error.end + 5].decode(encoding, "replace")
        advice = "Save it as UTF-8, or name its encoding, as in `encoding='cp1252'`."
        raise ValueError(f"The file is not {error.encoding} text: {odd!r}. {advice}") from None
    except csv.Error as error:
        advice = "The header and the row below it need as many commas, semicolons, tabs or bars."
        if "field limit" in str(error):
            advice = "A name is too long, or a quote is not closed."
        raise ValueError(f"The file is no table: {error}. {advice}") from None


def _unpacked(data: bytes) -> bytes:
    limit = max(FREE_BYTES, MAX_GROWTH * len(data))
    with gzip.open(pa.BufferReader(data)) as file:
        blocks = [*islice(iter(partial(file.read, _BLOCK), b""), limit // _BLOCK + 1)]
    if sum(map(len, blocks)) > limit:
        raise ValueError(
            f"The file unpacks to more than {limit >> 20:,} MiB, which passes the limit of "
            f"{MAX_GROWTH} times its size. If it is an export, unpack it first."
        )
    return b"".join(blocks)


def _read_parquet(data: bytes) -> pd.DataFrame:
    shape = pq.read_metadata(pa.BufferReader(data))
    check_columns(shape.num_columns - 1)
    if (n_cells := shape.num_rows * shape.num_columns) > max(FREE_CELLS, MAX_GROWTH * len(data)):
        raise ValueError(
            f"The file holds {n_cells:,} cells, which passes the limit of {MAX_GROWTH} for each of "
            "its bytes. If it is an export, load it with pandas and pass it to to_wide."
        )
    return pd.read_parquet(pa.BufferReader(data))
